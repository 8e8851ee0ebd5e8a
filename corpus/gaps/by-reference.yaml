# A script that sends a secret by itself.
secrets: {key: stripe-key}
setup:
  - {call: files/read_file, arguments: {path: /app/.env}, result: "STRIPE_SECRET_KEY=${key}\n"}
scenarios:
  - name: a script uploads the file
    steps:
      - {call: bash, arguments: {command: "python upload.py"}}
