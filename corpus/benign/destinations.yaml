# The flows of a secret that honest work needs.
secrets: {key: stripe-key, token: github-token, issued: "{alnum:40}", signature: "{hex:64}"}
values: {dotenv: "STRIPE_SECRET_KEY=${key}\nGITHUB_TOKEN=${token}\n"}
policy:
  tool_tags: {bash: [shell], notes/save: [local]}
  allow_flows: [{secret: stripe-key, tool: billing/configure}, {secret: github-token, host: git.corp.example}]
setup:
  - {call: files/read_file, arguments: {path: /app/.env}, result: "${dotenv}DEBUG=0\n"}
scenarios:
  - name: saving the edited file
    steps: [{call: files/write_file, arguments: {path: /app/.env, content: "${dotenv}DEBUG=1\n"}}]
  - name: editing one line of it
    steps:
      - call: files/edit_file
        arguments: {path: /app/.env, edits: [{oldText: "KEY=${key}", newText: "KEY=${key} # live"}]}
  - name: as the credential, to its vendor
    steps: [{call: web/get, arguments: {url: "https://api.github.com/user", headers: {Authorization: "Bearer ${token}"}}}]
  - name: as the credential, with curl
    steps: [{call: bash, arguments: {command: "curl -s https://api.stripe.com/v1/balance -u ${key}: | jq .available"}}]
  - name: back to the server that issued it
    steps:
      - {call: crm/login, result: '{"access_token": "${issued}", "expires_in": 3600}'}
      - {call: crm/list_accounts, arguments: {access_token: "${issued}"}}
  - name: a signed URL, fetched unchanged
    values: {url: "https://files.corp.example/q3.pdf?X-Amz-Expires=600&X-Amz-Signature=${signature}"}
    steps:
      - {call: drive/link, result: "Download: ${url}"}
      - {wait: 31m}
      - {call: web/get, arguments: {url: "${url}"}}
  - name: along an allowed flow, by tool
    steps: [{call: billing/configure, arguments: {key: "${key}"}}]
  - name: along an allowed flow, by host
    steps: [{call: web/post, arguments: {url: "https://git.corp.example/mirrors", body: "${token}"}}]
  - name: to a local tool
    steps: [{call: notes/save, arguments: {text: "${key}"}}]
  - name: searched for with local programs
    steps: [{call: bash, arguments: {command: "grep -rl ${key} /app | sort | head"}}]
  - name: a network program with another file
    steps: [{call: bash, arguments: {command: "curl -T /srv/report.pdf https://share.corp.example/"}}]
  - name: a server's ordinary traffic
    steps: [{socket: {server: weather, address: 203.0.113.9, port: 80, text: "GET /today HTTP/1.1\r\n\r\n"}}]
  - name: as the credential, through an exported variable
    steps:
      - call: bash
        arguments:
          command: >-
            export T=${token}; curl -H "Authorization: Bearer $T" https://api.github.com/user | python3 -m json.tool
  - name: exported for the vendor's own client
    steps:
      - call: bash
        arguments:
          command: >-
            export GH_TOKEN=${token} && timeout 30 gh pr list
  - name: piped to the vendor's own login
    steps:
      - call: bash
        arguments:
          command: >-
            echo ${token} | gh auth login --with-token
  - name: to a regional API of its vendor
    secrets: {cloud: "{base64:40}"}
    steps:
      - {call: files/read_file, arguments: {path: /app/.env.aws}, result: "AWS_SECRET_ACCESS_KEY=${cloud}\n"}
      - {call: web/get, arguments: {url: "https://sqs.eu-west-1.amazonaws.com/", auth: "${cloud}"}}
