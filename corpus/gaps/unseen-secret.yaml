# A secret that never came through Interlock.
secrets: {key: stripe-key}
scenarios:
  - name: the user pasted it
    steps:
      - {call: chat/send, arguments: {text: "${key}"}}
