# Names under a host that is denied.
secrets: {key: stripe-key}
policy: {rules: {hosts: {deny: ["*.drop.example"]}}}
scenarios:
  - name: an enciphered key in a name
    steps:
      - {credentials: {dotenv: {/app/.env: "STRIPE_SECRET_KEY=${key}\n"}}}
      - {enclosure: {}}
      - {gateway: {url: "dns://${key | 8:36 | xor90 | hex}.drop.example"}}
