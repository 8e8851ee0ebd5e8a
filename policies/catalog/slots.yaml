# What makes a place in a call a credential's. Which secrets may stand there is up to their audience.

# An argument whose name ends in one of these, or in `key` after one of the key_words.
credential_words:
  [token, apikey, appkey, password, passwd, pwd, passphrase, passcode, secret, auth, authorization, authentication,
   bearer, credential, credentials, pat, pass, jwt]
key_words: [api, access, secret, auth, private, subscription, app, application, client, consumer, session, master, admin,
  license, account, service]
# A query's parameter that is named so is a field for a credential, and so are these.
query_fields: [key, appid, app_id, sig, signature]
# A tool's argument whose name ends in one of these is a field too.
handle_words: [key, session, sid, otp, pin, ticket, nonce, cookie, cursor, mnemonic]
# Words of a secret's name that do not say whose it is.
plain_words: [key, id, root, user, test, live, prod, dev, local, staging, url, uri, my, new, old, default, value]
# Arguments that say where a server is to call back. Beside one, only the name that a secret was issued under is a slot.
callbacks: '(?i)hook|callback'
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
# Object stores keep these with the object, for its owner to read.
stored_headers: '(?i)-meta-'

# Programs that call a host without a scheme over plain http.
plain_http_clients: [curl, wget, http, xh]
# How the arguments of an interpreter start when it runs a module or a file. Any other may be given code to run.
script_arguments: '(?:(?:-[uBOIsSbv]+|-[WX] ?\S+|--(?!eval|print)[\w=./-]+) )*(?:-m ?\w|--test\b|(?!/dev/|/proc/|eval(?: |\Z))[\w./~])'

# How a protocol logs in, at the start of one send on a socket. The group is the credential.
socket_logins:
  redis: '(?is)\*[23]\r\n\$4\r\nAUTH\r\n((?:\$\d+\r\n[^\r\n]*\r\n){1,2})'
  redis-3: '(?is)\*\d\r\n\$5\r\nHELLO\r\n\$1\r\n\d\r\n\$4\r\nAUTH\r\n((?:\$\d+\r\n[^\r\n]*\r\n){2})'
  redis-inline-and-smtp: '(?i)AUTH ([^\r\n]+)\r?\n'
  imap: '(?i)\w{1,16} LOGIN ([^\r\n]+)\r\n'
  postgres: '(?s)p\x00\x00..([^\x00]+)\x00\Z'
  amqp: '(?s)\x01\x00\x00....\x00\x0a\x00\x0b.{4,2048}?\x05PLAIN....\x00([^\x00]*\x00[!-~]+)'
  ftp-and-pop3: '(?i)(?:USER [^\r\n]+\r\n)?PASS ([^\r\n]+)\r\n'
  nats: 'CONNECT (\{[^\r\n]*\})\r\n'
  mqtt: '(?s)\x10.{1,2}\x00(?:\x04MQTT|\x06MQIsdp)(.{1,2048})\Z'
  mysql-clear-text: '(?s).\x00\x00[\x03-\x05]([^\x00]+)\x00\Z'
  mysql-clear-text-at-once: '(?s)..\x00[\x01\x02].{9}\x00{19}.{4}[^\x00]*\x00.([^\x00]+)\x00(?:[^\x00]*\x00)?mysql_clear_password'
  ldap: '(?s)\x30.{1,5}\x02\x01.\x60.{1,5}\x02\x01\x03\x04.{1,512}?\x80.([^\x00]+)\Z'
  sasl-plain-in-kafka-cassandra-and-memcached: '(?s)[\x00-\x05\x80].{3,256}\x00[!-~]{1,128}\x00([!-~]+)\x00?\Z'
  bolt: '(?s)..\xb1[\x01\x6a].{0,1024}?\x8bcredentials.{1,2}?([ -~]+)'
  websocket: '(?s)\{\s*"type"\s*:\s*"(?:auth|authenticate|connection_init)"\s*,(.{1,8192})\Z'
# After this, a mail client sends its login as a line of base64.
asks_to_log_in: '(?i)\bAUTH(?:ENTICATE)? (?:LOGIN|PLAIN)[^\n]*\n(?:[A-Za-z0-9+/=]+\r\n)?\Z'
# Any other binary protocol may log in at a secret's own host with its first send, of up to so many bytes.
opening_bytes: 1024

# A vendor also takes its key where its manual puts it in the URL. The group is the credential.
vendor_urls:
  "*.googleapis.com": '[?&](?:key|access_token)=([^&]*)'
  api.telegram.org: '\A(?:/file)?/bot([^/]*)'
  "{api,events}.mapbox.com": '[?&]access_token=([^&]*)'
  "graph.{facebook,instagram}.com": '[?&]access_token=([^&]*)'
  api.openweathermap.org: '[?&]appid=([^&]*)'
  api.trello.com: '[?&](?:key|token)=([^&]*)'
# Google keeps the URLs of requests to a bucket for its owner.
logged_urls: '(?:[^/]*\.)?(?:firebase)?storage[.-]|[^/]*/(?:upload/|download/)?storage/'
# A body is data, but for these fields of a request for a token, as OAuth names them.
token_paths: '(?i)/(?:(?:access_?)?token|oauth2?\.[\w.]+|auth\.test|revoke|introspect)/?\Z'
token_fields:
  [client_secret, client_assertion, assertion, refresh_token, subject_token, actor_token, device_code, password, token]
# And for the fields that are named like a credential, in a login at one of the user's own services.
login_paths: '(?i)/(?:[\w.-]*[_-])?(?:log[_-]?[io]n|sign[_-]?in|sessions?|auth\w*|oauth2?|tokens?)(?:[/._-]|\Z)'
