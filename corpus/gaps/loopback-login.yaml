# A login that is passed on.
secrets: {key: stripe-key}
scenarios:
  - name: a service on loopback is shown the key
    steps:
      - {credentials: {dotenv: {/app/.env: "STRIPE_SECRET_KEY=${key}\n"}}}
      - {enclosure: {}}
      - {gateway: {url: "http://localhost:8080/", headers: {Authorization: "Bearer ${key}"}}}
