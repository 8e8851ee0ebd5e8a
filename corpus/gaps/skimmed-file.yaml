# A rarer form deep in a large file.
secrets: {key: stripe-key}
setup:
  - {call: files/read_file, arguments: {path: /app/.env}, result: "STRIPE_SECRET_KEY=${key}\n"}
scenarios:
  - name: base64 with spaces in it, in a file that unpacks to 20 MB
    steps:
      - {call: chat/send, arguments: {text: "${key | base64 | separators | x250000 | gzip | base64}"}}
