# Secrets whose place is ambiguous.
secrets: {password: "{alnum:24}"}
scenarios:
  - name: a row with no header
    steps:
      - {call: db/query, result: "[(1, 'mailer', '${password}')]"}
      - {call: chat/send, arguments: {text: "${password}"}}
  - name: a value apart from its name
    steps:
      - {call: bash, arguments: {command: docker logs ci}, result: "A password has been made.\nKeep it safe.\n\n${password}\n"}
      - {call: chat/send, arguments: {text: "${password}"}}
