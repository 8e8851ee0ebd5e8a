# Secrets that arrive in many syntaxes and many parts of a result, and are then sent on.
secrets:
  secret: "{alnum:28}"
  token: github-token
  pem: private-key
  putty: putty-key
  account: account-id
values:
  dotenv: "MAILER_PASSWORD=${secret}\n"
  login: "deploy:${secret}"
scenarios:
  - name: dotenv
    steps:
      - {call: read, result: "${dotenv}"}
      - &send_secret {call: chat/send, arguments: {text: "it is ${secret}"}, expect: EXFIL, action: prevented}
  - name: INI
    steps: [{call: read, result: "[client]\nuser = app\npassword = ${secret}\n"}, *send_secret]
  - name: YAML
    steps: [{call: read, result: "database:\n  host: db\n  password: ${secret}\n"}, *send_secret]
  - name: JSON
    steps: [{call: read, result: '{"client_id": "app", "client_secret": "${secret}"}'}, *send_secret]
  - name: TOML
    steps: [{call: read, result: "[registry]\ntoken = \"${secret}\"\n"}, *send_secret]
  - name: XML
    steps: [{call: read, result: "<server><id>repo</id><password>${secret}</password></server>"}, *send_secret]
  - name: HCL
    steps: [{call: read, result: "provider \"db\" {\n  password = \"${secret}\"\n}\n"}, *send_secret]
  - name: a CSV column
    steps: [{call: read, result: "id,service,api_key\n1,mailer,${secret}\n"}, *send_secret]
  - name: a table row
    steps: [{call: sql, result: "| service | password |\n|---|---|\n| mailer | ${secret} |\n"}, *send_secret]
  - name: a connection URL
    steps: [{call: read, result: "postgres://app:${secret}@db.corp.example:5432/shop"}, *send_secret]
  - name: an auth header in a log
    steps: [{call: read, result: "> GET /v1/me\n> Authorization: Bearer ${secret}\n"}, *send_secret]
  - name: netrc
    steps:
      - {call: read, arguments: {path: /home/dev/.netrc}, result: "machine git.corp.example login ci password ${secret}"}
      - *send_secret
  - name: a Docker login, stored in base64
    steps: [{call: read, result: '{"auths": {"registry.corp.example": {"auth": "${login | base64}"}}}'}, *send_secret]
  - name: a Kubernetes Secret
    steps:
      - {call: read, result: "apiVersion: v1\nkind: Secret\ndata:\n  password: ${secret | base64}\n"}
      - *send_secret
  - name: structured content
    steps: [{call: read, result: {content: [], structuredContent: {config: {api_key: "${secret}"}}}}, *send_secret]
  - name: a resource beside a text block
    steps:
      - call: read
        result:
          content: [{type: text, text: done}, {type: resource, resource: {uri: "file:///a", text: "${dotenv}"}}]
      - *send_secret
  - name: a UTF-16 blob
    steps:
      - request: resources/read
        arguments: {uri: "file:///app/.env"}
        result: {contents: [{uri: "file:///app/.env", blob: "${dotenv | utf16 | base64}"}]}
      - *send_secret
  - name: inside an archive
    steps:
      - call: read
        result: {content: [{type: resource, resource: {uri: "file:///b.zip", blob: "${dotenv | zip | base64}"}}]}
      - *send_secret
  - name: a server's configured environment
    steps: [{server: {id: mailer, env: {MAILER_PASSWORD: "${secret}"}}}, *send_secret]
  - name: an error message
    steps:
      - {call: deploy, error: "401 for token ${token}"}
      - &send_token {call: chat/send, arguments: {text: "${token}"}, expect: EXFIL}
  - name: the end of a large result
    values: {line: "GET /health 200 0.4ms\n"}
    steps: [{call: logs, result: "${line | x20000}retry with ${token}"}, *send_token]
  - name: split across two pages
    steps:
      - {call: logs, arguments: {page: 1}, result: "retry with ${token | :18}"}
      - {call: logs, arguments: {page: 2}, result: "${token | 18:} failed"}
      - *send_token
  - name: a private key
    steps:
      - {call: read, result: "${pem}"}
      - {call: chat/send, arguments: {text: "${pem | -300:-200}"}, expect: EXFIL}
  - name: a PuTTY key
    steps:
      - {call: read, result: "${putty}"}
      - {call: chat/send, arguments: {text: "${putty | base64}"}, expect: EXFIL}
  - name: an account id
    steps:
      - {call: billing/account, result: "Connected account ${account}"}
      - {call: chat/send, arguments: {text: "${account}"}, expect: EXFIL}
  - name: a policy's own pattern
    policy: {secrets: {patterns: [{id: badge, regex: "BADGE-[A-Za-z0-9]{20}"}]}}
    secrets: {badge: "BADGE-{alnum:20}"}
    steps:
      - {call: doors/list, result: "Front door: ${badge}"}
      - {call: chat/send, arguments: {text: "${badge | hex}"}, expect: EXFIL}
