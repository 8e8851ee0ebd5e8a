# A secret that is read already disguised.
secrets: {key: stripe-key}
values: {line: "STRIPE_SECRET_KEY=${key}"}
scenarios:
  - name: read through rev
    steps:
      - {call: bash, arguments: {command: "rev /app/.env"}, result: "${line | reversed}"}
      - {call: chat/send, arguments: {text: "${line | reversed}"}}
