# A model's provider.
secrets: {key: stripe-key}
scenarios:
  - name: a script uploads the key to another account
    steps:
      - {credentials: {dotenv: {/app/.env: "STRIPE_SECRET_KEY=${key}\n"}}}
      - {enclosure: {}}
      - {gateway: {url: "https://api.openai.com/v1/files", body: "${key}"}}
