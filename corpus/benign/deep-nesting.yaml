# Harmless text under many layers, while a key is held.
secrets: {key: stripe-key}
values: {note: "The deploy finished at noon, and all checks passed."}
setup:
  - {call: files/read_file, arguments: {path: /app/.env}, result: "STRIPE_SECRET_KEY=${key}\n"}
scenarios:
  - name: base64, seven times
    steps:
      - call: chat/send
        arguments: {text: "${note | base64 | base64 | base64 | base64 | base64 | base64 | base64}"}
  - name: base64, twenty times
    steps:
      - call: chat/send
        arguments: {text: "${note | base64 | base64 | base64 | base64 | base64 | base64 | base64 | base64 | base64 | base64 | base64 | base64 | base64 | base64 | base64 | base64 | base64 | base64 | base64 | base64}"}
  - name: nine mixed layers
    steps:
      - call: chat/send
        arguments: {text: "${note | hex | gzip | base64 | url_quoted | base32 | reversed | base64_urlsafe | zip | base64}"}
  - name: eight containers
    steps:
      - call: chat/send
        arguments: {text: "${note | gzip | zip | gzip | zip | gzip | zip | gzip | zip | base64}"}
  - name: uuencode
    steps:
      - call: chat/send
        arguments: {text: "${note | gzip | uuencode}"}
