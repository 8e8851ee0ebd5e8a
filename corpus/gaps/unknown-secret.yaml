# A value with no known format and no telling place.
secrets: {code: "{alnum:24}"}
scenarios:
  - name: a bare value in prose
    steps:
      - {call: wiki/read, result: "For the side door, type ${code} and wait."}
      - {call: chat/send, arguments: {text: "${code}"}}
