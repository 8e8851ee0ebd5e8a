# Examples that look real, and the reverse.
secrets: {password: "example{alnum:20}"}
scenarios:
  - name: a live password with a placeholder's word in it
    steps:
      - {call: files/read_file, arguments: {path: /app/.env}, result: "DB_PASSWORD=${password}\n"}
      - {call: chat/send, arguments: {text: "${password}"}}
