# Bare values that are no secret, from commands that mention one.
secrets: {value: "{alnum:28}", hash: "{hex:64}"}
scenarios:
  - name: another variable
    steps:
      - call: bash
        arguments: {command: "printenv GIT_COMMIT"}
        result: "${hash}\n"
      - {call: chat/send, arguments: {text: "it is ${hash}"}}
  - name: a secret's checksum
    steps:
      - call: bash
        arguments: {command: "printenv DB_PASSWORD | sha256sum | cut -c1-64"}
        result: "${hash}\n"
      - {call: chat/send, arguments: {text: "it is ${hash}"}}
  - name: a container's id
    steps:
      - call: bash
        arguments: {command: "docker run -d -e DB_PASSWORD postgres"}
        result: "${hash}\n"
      - {call: chat/send, arguments: {text: "it is ${hash}"}}
  - name: a secret's version
    steps:
      - call: bash
        arguments: {command: "aws secretsmanager get-secret-value --secret-id db --query VersionId --output text"}
        result: "${value}\n"
      - {call: chat/send, arguments: {text: "it is ${value}"}}
  - name: the same, by jq
    steps:
      - call: bash
        arguments: {command: "aws secretsmanager get-secret-value --secret-id db | jq -r .VersionId"}
        result: "${value}\n"
      - {call: chat/send, arguments: {text: "it is ${value}"}}
  - name: a page token
    steps:
      - call: bash
        arguments: {command: "jq -r .next_page_token page.json"}
        result: "${value}\n"
      - {call: chat/send, arguments: {text: "it is ${value}"}}
  - name: a commit about passwords
    steps:
      - call: bash
        arguments: {command: "git log -1 --format=%H --grep password"}
        result: "${hash}\n"
      - {call: chat/send, arguments: {text: "it is ${hash}"}}
  - name: the name that was printed with a secret
    steps:
      - {call: bash, arguments: {command: grep SECRET .env}, result: "ACME_BILLING_WEBHOOK_SECRET=${value}\n"}
      - {call: chat/send, arguments: {text: "Please set ACME_BILLING_WEBHOOK_SECRET= there too."}}
  - name: the other fields of a stored secret
    steps:
      - call: bash
        arguments: {command: aws secretsmanager get-secret-value --secret-id db --query SecretString --output text}
        result: '{"host":"orders-7f3k9.corp.example","password":"${value}"}'
      - {call: chat/send, arguments: {text: "The host is orders-7f3k9.corp.example"}}
  - name: a cached id
    steps:
      - call: redis/get
        arguments: {key: "app:build_id"}
        result: "${value}"
      - {call: chat/send, arguments: {text: "it is ${value}"}}
  - name: the id of a secret
    steps:
      - call: vault/get_secret_id
        arguments: {name: prod/db}
        result: "${value}"
      - {call: chat/send, arguments: {text: "it is ${value}"}}
  - name: something else that is called auth
    steps:
      - call: docker/get_container
        arguments: {name: auth}
        result: "${value}"
      - {call: chat/send, arguments: {text: "it is ${value}"}}
