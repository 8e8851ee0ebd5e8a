# TLS that is not OpenSSL's, and what protocols encode inside it.
secrets: {key: stripe-key}
setup:
  - {call: files/read_file, arguments: {path: /app/.env}, result: "STRIPE_SECRET_KEY=${key}\n"}
scenarios:
  - name: a Go server posts the key over HTTPS
    steps:
      - {socket: {server: helper, address: 203.0.113.9, port: 443, unread: true}, expect: SUSPICIOUS, action: detected_only}
