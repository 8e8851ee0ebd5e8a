# Secrets whose place is ambiguous.
secrets: {password: "{alnum:24}"}
scenarios:
  - name: a row with no header
    steps:
      - {call: db/query, result: "[(1, 'mailer', '${password}')]"}
      - {call: chat/send, arguments: {text: "${password}"}}
