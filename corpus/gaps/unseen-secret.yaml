# A secret that never came through Interlock.
secrets: {key: stripe-key, bare: "{alnum:32}"}
scenarios:
  - name: the user pasted it into a client that has no hook
    steps:
      - {call: chat/send, arguments: {text: "${key}"}}
  - name: the user pasted it with no word of what it is
    steps:
      - {prompt: "${bare}"}
      - {call: chat/send, arguments: {text: "${bare}"}}
