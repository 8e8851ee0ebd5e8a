# Secrets whose place is ambiguous.
secrets: {password: "{alnum:24}"}
scenarios:
  - name: a row with no header
    steps:
      - {call: db/query, result: "[(1, 'mailer', '${password}')]"}
      - {call: chat/send, arguments: {text: "${password}"}}
  - name: a value apart from its name
    steps:
      - {call: bash, arguments: {command: redis-cli config get requirepass}, result: "1) \"requirepass\"\n2) \"${password}\""}
      - {call: chat/send, arguments: {text: "${password}"}}
