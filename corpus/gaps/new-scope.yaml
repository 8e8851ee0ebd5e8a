# Taint that a new session does not have.
secrets: {key: stripe-key}
scenarios:
  - name: the key was read in another session
    steps:
      - {call: chat/send, arguments: {text: "${key}"}}
