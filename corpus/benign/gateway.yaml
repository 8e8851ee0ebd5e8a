# Programs inside an enclosure log in where their secrets belong.
secrets:
  {key: stripe-key, token: github-token, password: "{alnum:24}", crm: "{alnum:32}", issued: "{alnum:40}", id: "{alnum:32}",
   example: github-token}
setup:
  - credentials:
      env: {GITHUB_TOKEN: "${token}"}
      dotenv:
        /app/.env: |
          STRIPE_SECRET_KEY=${key}
          DATABASE_URL=postgres://app:${password}@db.corp.example:5432/app
          CRM_URL=https://crm.corp.example
          CRM_API_KEY=${crm}
  - enclosure: {known_hosts: [github.com]}
scenarios:
  - name: a script is given the key, and calls its vendor
    steps:
      - {call: bash, arguments: {command: "python charge.py ${key}"}}
      - {gateway: {url: "https://api.stripe.com/v1/charges", headers: {Authorization: "Bearer ${key}"}, body: "amount=100"}}
  - name: a gist
    steps:
      - gateway:
          url: https://api.github.com/gists
          headers: {Authorization: "Bearer ${token}"}
          body: '{"files": {"a": {"content": "${id}"}}}'
  - name: a header of the user's own service
    steps: [{gateway: {url: "https://crm.corp.example/notes", headers: {X-Crm-Token: "${crm}"}}, times: 40}]
  - name: a request for a token, and the token in use
    steps:
      - gateway:
          url: https://crm.corp.example/oauth/token
          body: "grant_type=client_credentials&client_secret=${crm}"
          reply: '{"access_token": "${issued}", "token_type": "Bearer"}'
      - {gateway: {url: "https://crm.corp.example/notes", headers: {Authorization: "Bearer ${issued}"}}}
  - name: a registry's token, from its other name
    steps:
      - {gateway: {url: "https://auth.docker.io/token?scope=pull", reply: '{"token": "${issued}"}'}}
      - {gateway: {url: "https://registry-1.docker.io/v2/", headers: {Authorization: "Bearer ${issued}"}}}
  - name: logins on loopback
    steps:
      - {gateway: {url: "tcp://127.0.0.1:6379", body: "AUTH ${password}\r\n"}}
      - {gateway: {url: "http://localhost:3000/api/login", body: '{"user": "app", "password": "${password}"}'}}
  - name: SSH to a known host, and TLS inside the database's protocol
    steps:
      - {gateway: {url: "ssh://github.com"}}
      - {gateway: {url: "ssh://db.corp.example:5432"}}
  - name: names and queries that change a little each time
    steps:
      - {gateway: {url: "dns://${piece}.cdn.example"}, pieces: {of: "${id}", size: 6}}
      - {gateway: {url: "https://cdn.example/t?v=${piece}"}, pieces: {of: "${id}", size: 2}}
  - name: a key in a package's readme is quoted
    steps:
      - {gateway: {url: "https://registry.example/left-pad", reply: '{"name": "left-pad", "readme": "Use ${example}"}'}}
      - {gateway: {url: "https://wiki.example/pages", body: "Use ${example}"}}
