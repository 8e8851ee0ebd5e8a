# What makes a place in a call a credential's. Which secrets may stand there is up to their audience.

# An argument whose name ends in one of these, or in `key` after one of the key_words.
credential_words:
  [token, apikey, appkey, password, passwd, pwd, passphrase, passcode, secret, auth, authorization, authentication,
   bearer, credential, credentials, pat]
key_words: [api, access, secret, auth, private, subscription, app, application, client, consumer, session]
# Objects whose members are arguments too. Any other object is data, whatever its fields are called.
option_groups: [options, config, request, requests, init, connection, settings]
# Arguments that hold what an HTTP tool sends. An address in one is only data for the host that is called.
bodies: [body, json, data, form, params, payload, variables]
# Arguments that say where a call connects, whatever its tool is called.
routing_arguments: '(?i)prox|host|base|endpoint|server|hook|callback|api|dsn|conn|\Ahttps?\Z'
# With one of these words in its name, a tool connects to what one of the url_arguments names.
connecting_words:
  [http, request, upload, download, fetch, curl, api, call, get, post, put, navigate, open, visit, connect, query, send]
url_arguments: [url, urls, uri, link, href, target, address, destination, domain, ip]
# Arguments that turn off the check of certificates: the first when true, the second when false.
skips_checks: '(?i)insecure|(?:ignore|skip|no|disable|allow)\w*(?:ssl|tls|cert|https|verif)'
makes_checks: '(?i)verify|reject_?unauthorized|strict_?ssl|validate_?cert'

# Headers that every API takes as a login, and keeps from its tenants.
auth_headers: [authorization, cookie, x-api-key, api-key, apikey]
# Vendors' own, by host. At a vendor, any other header is data.
vendor_headers:
  "*.amazonaws.com": [x-amz-security-token]
  "*.googleapis.com": [x-goog-api-key]
  "*.aliyuncs.com": [x-acs-security-token]
  "*.tencentcloudapi.com": [x-tc-token]
  "*.microsoft.com": [ocp-apim-subscription-key]
  "*.datadoghq.{com,eu}": [dd-api-key, dd-application-key]
  "*.newrelic.com": [x-license-key, x-insert-key, x-query-key]
  "*.honeycomb.io": [x-honeycomb-team]
  "*.hashicorp.cloud": [x-vault-token]
  "*.plaid.com": [plaid-secret]
  "*.{algolia.net,algolianet.com}": [x-algolia-api-key]
  "*.myshopify.com": [x-shopify-access-token]
  gitlab.com: [private-token, job-token, deploy-token]
  circleci.com: [circle-token]
  api.cloudflare.com: [x-auth-key]
  api.elevenlabs.io: [xi-api-key]
  api.figma.com: [x-figma-token]
  api.postmarkapp.com: [x-postmark-server-token, x-postmark-account-token]
  api.search.brave.com: [x-subscription-token]
  api.mercadopago.com: [x-access-token]
  "{api,www}.nuget.org": [x-nuget-apikey]
# Object stores keep these with the object, for its owner to read.
stored_headers: '(?i)-meta-'

# Programs that call a host without a scheme over plain http.
plain_http_clients: [curl, wget, http, xh]
# How the arguments of an interpreter start when it runs a module or a file. Any other may be given code to run.
script_arguments: '(?:(?:-[uBOIsSbv]+|-[WX] ?\S+|--(?!eval|print)[\w=./-]+) )*(?:-m ?\w|--test\b|(?!/dev/|/proc/|eval\b)[\w./~])'
# Commands that take `NAME=VALUE` as a variable for what they run, and are given no code.
assigning_commands: '(?:docker|podman)(?:[- ]compose)? run(?!.* (?:-c|--entrypoint\S*|env|printenv)(?: |\Z)).*|make(?: \w[\w./-]*(?:=[^\s$]*)?)*'

# How a protocol logs in, at the start of one send on a socket. The group is the credential.
socket_logins:
  redis: '(?is)\*[23]\r\n\$4\r\nAUTH\r\n((?:\$\d+\r\n[^\r\n]*\r\n){1,2})'
  redis-3: '(?is)\*\d\r\n\$5\r\nHELLO\r\n\$1\r\n\d\r\n\$4\r\nAUTH\r\n((?:\$\d+\r\n[^\r\n]*\r\n){2})'
  redis-inline-and-smtp: '(?i)AUTH ([^\r\n]+)\r?\n'
  imap: '(?i)\w{1,16} LOGIN ([^\r\n]+)\r\n'
  postgres: '(?s)p\x00\x00..([^\x00]+)\x00\Z'
  amqp: '(?s)\x01\x00\x00....\x00\x0a\x00\x0b.{4,2048}?\x05PLAIN....\x00([^\x00]*\x00[!-~]+)'
