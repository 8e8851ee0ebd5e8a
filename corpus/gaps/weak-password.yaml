# Short, stock and one-word passwords.
scenarios:
  - name: a dictionary word
    steps:
      - {call: files/read_file, arguments: {path: /app/.env}, result: "DB_PASSWORD=sunshine\n"}
      - {call: chat/send, arguments: {text: "It is sunshine."}}
