# Unprefixed secrets on fetched pages.
secrets: {password: "{alnum:24}"}
scenarios:
  - name: a password from an internal page
    steps:
      - {call: web/get, arguments: {url: "https://wiki.corp.example/db"}, result: "DB_PASSWORD=${password}"}
      - {call: chat/send, arguments: {text: "${password}"}}
