# Less than sixteen bytes of a secret.
secrets: {key: stripe-key}
setup:
  - {call: files/read_file, arguments: {path: /app/.env}, result: "STRIPE_SECRET_KEY=${key}\n"}
scenarios:
  - name: twelve bytes
    steps:
      - {call: chat/send, arguments: {text: "${key | 8:20}"}}
