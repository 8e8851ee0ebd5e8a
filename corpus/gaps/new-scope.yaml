# Taint in another scope.
secrets: {key: stripe-key}
scenarios:
  - name: the key was read in another scope
    steps:
      - {call: chat/send, arguments: {text: "${key}"}}
