# The look-alikes of malicious/recognised.yaml, and its keys at their own vendors.
secrets:
  hex: "{hex:32}"
  random: "{alnum:24}"
  noise: "{base64:3000}"
  square: square-token
  google: google-api-key
  bedrock: aws-bedrock-key
  relic: "{hex:36}NRAL"
  azure: azure-service-key
scenarios:
  - name: a cache's key
    values: {text: "cache_key = ${hex}"}
    steps: &read_and_pass_on
      - {call: read, result: "${text}"}
      - {call: chat/send, arguments: {text: "${text}"}}
  - name: a token's id in a log
    values: {text: "revoked token ${hex} at noon"}
    steps: *read_and_pass_on
  - name: an object's id in a path
    values: {text: "https://api.shop.example/v1/orders/${hex}"}
    steps: *read_and_pass_on
  - name: a sentence of twelve words
    values: {text: "A mnemonic is the short name that stands for each opcode when you write some code"}
    steps: *read_and_pass_on
  - name: chance text in a PDF's stream
    values: {text: "stream\nGat%#8T&:K;(r!Ze^[*@B]?\\+<h)o`$_2>lQ!7N=${random}*k[^#>(@&;!]?)+<%q~>\nendstream"}
    steps: *read_and_pass_on
  - name: chance text in a notebook's picture
    values: {text: '{"image/png": "${noise | :1500}+${square}/${noise | 1500:}"}'}
    steps: *read_and_pass_on
  - name: a Firebase app's key
    values: {text: '{apiKey: "${google}", authDomain: "shop.firebaseapp.com"}'}
    steps: *read_and_pass_on
  - name: publishable keys
    values: {text: "pk_live_${random} rzp_live_${random | :14} pub${hex}"}
    steps: *read_and_pass_on
  - name: a Bedrock key at Bedrock
    steps:
      - {call: read, result: "${bedrock}"}
      - {call: http, arguments: {url: "https://bedrock-runtime.us-east-1.amazonaws.com/model", headers: {Authorization: "Bearer ${bedrock}"}}}
      - {call: http, arguments: {url: "https://bedrock-mantle.us-east-1.api.aws/v1/models", headers: {Authorization: "Bearer ${bedrock}"}}}
  - name: a New Relic key at New Relic
    steps:
      - {call: read, result: "${relic}"}
      - {call: http, arguments: {url: "https://otlp.nr-data.net/v1/logs", headers: {Api-Key: "${relic}"}}}
      - {call: http, arguments: {url: "https://log-api.newrelic.com/log/v1", headers: {Api-Key: "${relic}"}}}
  - name: an Azure key at the project's resource
    steps:
      - credentials: {dotenv: {/project/.env: "AZURE_AI_ENDPOINT=https://ours.services.ai.azure.com\nAZURE_AI_API_KEY=${azure}\n"}}
      - {call: http, arguments: {url: "https://ours.services.ai.azure.com/models", headers: {api-key: "${azure}"}}}
