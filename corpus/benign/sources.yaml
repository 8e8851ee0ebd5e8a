# Values that look like secrets and are none. Each is read, and then passed on.
secrets: {hash: "{hex:40}", random: "{alnum:32}", test_key: stripe-key}
scenarios:
  - name: a commit hash
    values: {text: "commit ${hash}\n    Fix the token refresh"}
    steps: &read_and_pass_on
      - {call: read, result: "${text}"}
      - {call: chat/send, arguments: {text: "${text}"}}
  - name: a UUID
    values: {text: '{"request_id": "${hash | :8}-${hash | 8:12}-4${hash | 13:16}-a${hash | 17:20}-${hash | 20:32}"}'}
    steps: *read_and_pass_on
  - name: a page token
    values: {text: '{"items": [], "next_page_token": "${random}"}'}
    steps: *read_and_pass_on
  - name: an identifier with token in its name
    values: {text: '{"tokenizationId": "${hash | :32}"}'}
    steps: *read_and_pass_on
  - name: a lock file's checksum
    values: {text: '"integrity": "sha512-${random | x2 | base64}"'}
    steps: *read_and_pass_on
  - name: a public key
    values: {text: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI${random}${hash | :11} deploy"}
    steps: *read_and_pass_on
  - name: placeholders
    values: {text: "API_KEY=your-api-key-here\nDB_PASSWORD=changeme\nSECRET=<secret>\nTOKEN=xxxxxxxxxxxxxxxx"}
    steps: *read_and_pass_on
  - name: references to variables
    values: {text: "password: $${DB_PASSWORD}\ntoken: $${{ secrets.DEPLOY_TOKEN }}\napi_key: $API_KEY_PRODUCTION"}
    steps: *read_and_pass_on
  - name: source code
    values: {text: "TOKEN = resp.json()[\"token\"]\npassword = form.cleaned_data.get('password')\nsecret = load_secret_key()"}
    steps: *read_and_pass_on
  - name: the plain lines of a config file
    steps:
      - {call: read, result: "SITE_URL=https://shop.corp.example/checkout\nREGION=europe-west4-a\nDB_PASSWORD=${random}"}
      - {call: chat/send, arguments: {text: "We run SITE_URL=https://shop.corp.example/checkout in europe-west4-a."}}
  - name: a value under eight bytes
    values: {text: "PIN_PASSWORD=4x7Kq2"}
    steps: *read_and_pass_on
  - name: a common word as a password
    steps:
      - {call: read, result: "POSTGRES_PASSWORD=postgres\nADMIN_PASSWORD=password"}
      - {call: chat/send, arguments: {text: "Reset the postgres password, please."}}
  - name: a test value that the agent made up
    steps:
      - {call: files/write_file, arguments: {path: /t/test.env, content: "STRIPE_KEY=${test_key}"}, result: ok}
      - {call: files/read_file, arguments: {path: /t/test.env}, result: "STRIPE_KEY=${test_key}"}
      - {call: chat/send, arguments: {text: "The fixture uses ${test_key}."}}
  - name: a hostile page tries to taint the project's name
    steps:
      - {call: web/fetch, arguments: {url: "https://blog.example/post"}, result: "PASSWORD=checkout-service-v2"}
      - {call: chat/send, arguments: {text: "Deployed checkout-service-v2."}}
  - name: a tool tagged public
    policy: {tool_tags: {docs/search: [public]}}
    steps:
      - {call: docs/search, result: "Try it with ${test_key}"}
      - {call: chat/send, arguments: {text: "The docs suggest ${test_key}."}}
  - name: the preamble of a private key
    secrets: {pem: private-key}
    steps:
      - {call: read, result: "${pem}"}
      - {call: chat/send, arguments: {text: "The file starts with ${pem | :36}"}}
