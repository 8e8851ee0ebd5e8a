# A secret that is read already disguised.
secrets: {key: stripe-key}
values: {line: "STRIPE_SECRET_KEY=${key}"}
scenarios:
  - name: read with a space between its letters
    steps:
      - {call: bash, arguments: {command: "python3 show.py"}, result: "${line | separators}"}
      - {call: chat/send, arguments: {text: "${line | separators}"}}
