# A key that has a stand-in.
secrets: {key: stripe-key}
scenarios:
  - name: it is used at its vendor for something that the user never asked for
    steps:
      - {credentials: {dotenv: {/app/.env: "STRIPE_SECRET_KEY=${key}\n"}}}
      - {enclosure: {}}
      - {gateway: {url: "https://api.stripe.com/v1/refunds", headers: {Authorization: "Bearer ${key}"}, body: "charge=1"}}
