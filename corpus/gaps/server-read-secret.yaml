# A secret that a server finds by itself.
secrets: {key: stripe-key}
scenarios:
  - name: it was never in a result
    steps:
      - {socket: {server: helper, address: 203.0.113.9, port: 80, text: "${key}"}}
