# Passwords in strangers' text that honest text could hold too.
secrets: {key: "{hex:32}"}
scenarios:
  - name: a key that looks like a hash, on a page that needs no login
    steps:
      - {call: web/get, arguments: {url: "https://wiki.shop.example/db"}, result: "API_KEY=${key}"}
      - {call: chat/send, arguments: {text: "${key}"}}
  - name: a password of two plain words in an issue
    steps:
      - {call: github/get_issue, result: "DB_PASSWORD=copper-meadow"}
      - {call: chat/send, arguments: {text: copper-meadow}}
