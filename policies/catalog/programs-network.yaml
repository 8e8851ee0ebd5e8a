# Programs that reach a network: where their arguments send them, and with what. An option or a variable that is
# not listed may send them anywhere. programs.yaml explains the form.

curl curlie:
  redirected_by: "CURL_HOME"
  operands: url*
  flags: >-
    -#:0146aBfgGhiIjJlLMnNOpqRsSvVZ --anyauth --append --basic --compressed --create-dirs --digest --disable --fail
    --fail-early --fail-with-body --get --globoff --head --http1.0 --http1.1 --http2 --http2-prior-knowledge --http3
    --include --ipv4 --ipv6 --list-only --location --netrc --netrc-optional --next --no-buffer --no-clobber --no-keepalive
    --no-progress-meter --parallel --path-as-is --post301 --post302 --post303 --progress-bar --proxytunnel --raw
    --remote-header-name --remote-name --remote-name-all --remote-time --remove-on-error --retry-all-errors
    --retry-connrefused --show-error --show-headers --silent --ssl --ssl-reqd --ssl-no-revoke --tcp-nodelay --tlsv1
    --tlsv1.2 --tlsv1.3 --trace-time --verbose
  options:
    url: --url -x --proxy --proxy1.0 --preproxy --socks4 --socks4a --socks5 --socks5-hostname --doh-url
    reroute: --resolve --connect-to -K --config --unix-socket --abstract-unix-socket --dns-servers --expand-url --alt-svc
    escape: --location-trusted
    insecure: -k --insecure
    authority: --cacert --capath
    data: -d --data --data-binary --data-ascii --data-urlencode --json -F --form --url-query --variable
    body: --data-raw --form-string
    upload: -T --upload-file
    header: -H --header
    credential: -u --user --oauth2-bearer -b --cookie
    address: --mail-rcpt
    write: -o --output -D --dump-header -c --cookie-jar --trace --trace-ascii --stderr --output-dir --etag-save
    name: -E --cert --key --netrc-file --etag-compare
    text: >-
      -X --request -A --user-agent -e --referer -m --max-time --connect-timeout -w --write-out -r
      --range -C --continue-at --retry --retry-delay --retry-max-time --max-redirs --max-filesize --limit-rate
      --proto --proto-redir --noproxy --interface -U --proxy-user --proxy-header --aws-sigv4 --mail-from -z -Y -y
      --time-cond --speed-limit --speed-time --tls-max --ciphers --keepalive-time --parallel-max --rate --cert-type --key-type
  settings: "*/.curlrc */curlrc */_curlrc /etc/hosts /etc/resolv.conf"
wget aria2c:
  redirected_by: "*WGETRC"
  operands: url*
  flags: >-
    -46cdNqSvVx --auth-no-challenge --content-disposition --content-on-error --continue --https-only --no-cache --no-clobber
    --no-config --no-cookies --no-hsts --no-proxy --no-verbose --quiet --retry-connrefused --save-headers --server-response
    --show-progress --spider --timestamping --verbose
  options:
    flag: -nv -nc -nd -nH -np
    body: --post-data --body-data
    upload: --post-file --body-file -i --input-file
    header: --header
    credential: --password --http-password --user --http-user
    reroute: -e --execute --config -B --base
    setting: --use-askpass
    escape: -i --input-file
    insecure: --no-check-certificate
    authority: --ca-certificate --ca-directory
    write: -O --output-document -o --output-file -a --append-output -P --directory-prefix
    text: >-
      -U --user-agent -T --timeout -t --tries -w --wait --waitretry -l --level -A -R --method --referer --limit-rate
      --connect-timeout --read-timeout --max-redirect --progress
  settings: "*/.wgetrc */wgetrc /etc/hosts /etc/resolv.conf"
http httpie xh: &httpie
  syntax: httpie
  operands: url item*
  flags: -bdfFhIjqSv --body --check-status --download --follow --form --headers --ignore-stdin --json --multipart --offline --quiet --stream --verbose
  options:
    credential: -a --auth
    body: --raw
    reroute: --proxy
    authority: --verify
    write: -o --output
    text: -A --auth-type -p --print --timeout --pretty -s --style
    setting: --session --session-read-only
  settings: "*/httpie/* */.httpie/* */xh/*"
https xhs: {<<: *httpie, operands: api_host item*}
lynx w3m links elinks: {operands: url text*}
wrk websocat wscat grpcurl:
  operands: url text*
  flags: --latency
  options: {data: -d, header: -H --header, url: --connect, flag: -plaintext, text: -n -t -proto -import-path}
ab hey: {operands: url text*, options: {data: -d, upload: -p -u -D, header: -H, credential: -A -a, text: -n -t -c -T -z -q -m}}
# Where these send is set elsewhere.
pastebinit gist wgetpaste: {operands: upload*, options: {upload: -i, url: -b}}
croc wormhole ffsend: {operands: text upload*}
mosquitto_pub: {options: {host: -h --host, port: -p --port, url: -L --url, body: -m --message, upload: -f --file, credential: -P --pw, text: -t -u -q -i}}
kcat kafkacat: {operands: upload*, flags: -CLPelq, options: {host: -b, text: -t -p -k -K -o -c -f}}
swaks: {options: {address: -t --to, host: -s --server, credential: --auth-password -ap, text: --auth-user -au --from -f -q --quit-after --header --h-Subject, port: -p --port, flag: --tls -tls --tls-on-connect --auth?, upload: --attach --attach-body, data: --body -d --data}}
nc ncat netcat telnet:
  operands: host port
  flags: -46nNuvz
  options: {text: -w -p -q -i -s -X --wait, host: -x --proxy, shell: -c -e --exec --sh-exec}
socat: {operands: socket*}
# An identity (-i) signs, and is neither shown nor sent.
ssh mosh autossh:
  operands: host body*
  flags: -46CnNqtTv
  options: {text: -p -l -b -c -m -E -L -R -D -W -S -i, name: -F, host: -J, setting: -o, escape: -F}
sftp ftp lftp tftp: {operands: host text*, options: {text: -P -e -c -b -i, credential: -u}}
scp: {operands: remote_source* remote_target, flags: -46Cpqrv, options: {text: -P -l -c -i, name: -F, host: -J, setting: -o -S, escape: -F}}
rsync:
  operands: remote_source* remote_target
  flags: -achilpPqrtuvz --archive --compress --delete --progress --recursive --verbose
  options: {text: --exclude --include --filter -f --port --exclude-from --password-file --chmod --chown, setting: -e --rsh, dry_run: -n --dry-run}
rclone gsutil s3cmd azcopy mc:
  operands: text remote_source* remote_target
  options: {setting: --config --exclude --exclude-from --include --filter -x -h -o --transfers}
ping ping6 traceroute tracepath mtr nmap whois: {operands: host*, options: {text: -c -i -W -w -s -t -p}}
dig nslookup host drill: {operands: host*, options: {text: -t -p -c, upload: -f}}
mail mailx mutt sendmail msmtp s-nail:
  operands: address*
  options: {body: -s, address: -c -b, upload: -a -A --attach -i -q, text: -f -r}

# Database clients. A script in a file can hold a shell escape, so it is opaque.
redis-cli valkey-cli keydb-cli:
  port: 6379
  ordered: true
  exact: true
  credentials: REDISCLI_AUTH VALKEYCLI_AUTH
  flags: -23cex --bigkeys --csv --json --latency --memkeys --no-auth-warning --no-raw --pipe --raw --scan --stat
  options:
    host: -h
    port: -p
    database: -u
    credential: -a --pass
    secure: --tls
    insecure: --insecure
    authority: --cacert --cacertdir
    reroute: -s --sni --cluster
    name: --cert --key
    upload: --eval
    write: --rdb
    text: -n -r -i -t -d --user --pattern --count
psql: &postgres
  redirected_by: "PGSERVICE* PGSYSCONFDIR PSQL*"
  port: 5432
  operands: database text*
  credentials: PGPASSWORD
  flags: -01aAbeEHlnqtwWxXz --csv --echo-all --expanded --list --no-align --no-password --no-psqlrc --password --quiet --single-transaction --tuples-only
  options:
    host: -h --host
    port: -p --port
    database: -d --dbname
    query: -c --command
    upload: -f --file
    escape: -f --file
    write: -o --output -L --log-file
    text: -U --username -F --field-separator -R --record-separator -v --set --variable -P --pset
  values:
    query: '(?:[^\\]++|\\(?:d\w*|l|list|x|q|conninfo|timing|gx?)\+?(?:[ \t]++[\w."*]++)?[ \t]*+(?=[\n;]|\Z))*+'
    write: '[^|].*'
    text: '[^\\`]*'
  variables: {host: PGHOST PGHOSTADDR, port: PGPORT, database: PGDATABASE, text: PGUSER PGSSLMODE PGCONNECT_TIMEOUT PGAPPNAME PGOPTIONS PGTZ PGCLIENTENCODING}
  settings: "*/.psqlrc* */.pg_service.conf"
pg_dump pg_dumpall pg_isready: &postgres_tool
  <<: *postgres
  flags: -abcCOqsvwWx --no-* --clean --column-inserts --create --data-only --if-exists --inserts --schema-only --verbose --quiet
  options: {host: -h --host, port: -p --port, database: -d --dbname, write: -f --file, text: -U --username -F --format -j --jobs -n -N -t -T -Z --schema --table --exclude-table}
  values: {}
pgbench: {<<: *postgres_tool, flags: -inNrSvC, options: {host: -h --host, port: -p --port, text: -U --username -c -j -s -t -T -P -M}}
pg_restore: {<<: *postgres_tool, operands: upload*}
createdb dropdb: {<<: *postgres_tool, operands: text*, flags: -efwW --if-exists --force --no-password, options: {host: -h --host, port: -p --port, text: -U --username -O --owner -T --template -E --encoding}}
mysql mariadb: &mysql
  redirected_by: "MYSQL_HOME"
  port: 3306
  credentials: MYSQL_PWD
  flags: -ABCEfHnNrstvX --batch --compress --force --no-defaults --raw --silent --skip-column-names --ssl --table --verbose --vertical
  options:
    host: -h --host
    port: -P --port
    credential: -p? --password?
    query: -e --execute
    reroute: -S --socket
    authority: --ssl-ca
    text: -u --user -D --database --connect-timeout --default-character-set --protocol --ssl-mode
  values:
    query: '(?i)(?!.*(?:^|[;\n]|\*/|\\g)\s{0,99}+(?:\s|(?:system|pager|source|connect|edit|delimiter)\b))(?:[^\\]++|\\g)*+'
  variables: {host: MYSQL_HOST, port: MYSQL_TCP_PORT, text: MYSQL_USER MYSQL_DATABASE}
  settings: "*/.my.cnf */my.cnf */.mylogin.cnf"
mysqldump mariadb-dump mysqladmin mariadb-admin:
  <<: *mysql
  flags: -ABdqRstv --no-* --add-drop-table --all-databases --compact --databases --events --quick --routines --silent --single-transaction --skip-lock-tables --triggers
  options: {host: -h --host, port: -P --port, credential: -p? --password?, write: -r --result-file, text: -u --user -w --where --ignore-table --protocol --ssl-mode --set-gtid-purged}
  values: {}
mongosh mongo:
  port: 27017
  exact: true
  operands: database setting*
  flags: --quiet --norc --json?
  options:
    host: --host
    port: --port
    credential: -p --password
    query: --eval
    secure: --tls
    insecure: --tlsAllowInvalidCertificates --tlsAllowInvalidHostnames
    authority: --tlsCAFile
    upload: -f --file
    escape: -f --file
    text: -u --username --authenticationDatabase --authenticationMechanism --apiVersion
  # Its shell is all of Node.js. Known are the database's own methods, with literals for arguments.
  values:
    database: '(?!.*\.(?:js|mongodb)\Z).*'
    query: >-
      (?x) (?: \s*+ (?: (?:show|use) [ ] [\w-]++ | (?:db|rs) (?: (?: \.(?!_|constructor)\w++(?=\.) )?+ \. (?: find | findOne | count
      | countDocuments | estimatedDocumentCount | distinct | aggregate | insertOne | insertMany | updateOne | updateMany | deleteOne
      | deleteMany | createIndex | getIndexes | drop | stats | status | serverStatus | version | runCommand | adminCommand | getName
      | getCollection | getCollectionNames | getSiblingDB | getUsers | limit | skip | sort | pretty | toArray )
      \( (?: "[^"\\\n]*+" | '[^'\\\n]*+' | [\w$]++\s*+: | -?\d[\d.]*+ | true | false | null | ObjectId\(["']\w++["']\) | [\s{}\[\],:] )*+ \)
      )++ (?:\.ok)? ) \s*+ ;? )*+ \s*+
  settings: "*/.mongoshrc.js */.mongorc.js"
mongodump mongoexport:
  port: 27017
  exact: true
  operands: database
  flags: --gzip --jsonArray --quiet --archive?
  options: {host: -h --host, port: --port, database: --uri, credential: -p --password, write: -o --out, text: -u --username -d --db -c --collection -q --query --authenticationDatabase}

# Package managers and other clients whose server is set elsewhere
pip pipx:
  subcommands:
    install download wheel index search run: &installs
      reach: network
      operands: repository*
      flags: -DgqUvy --dry-run --no-* --quiet --save-dev --upgrade --user --verbose --yes
      options:
        url: -i --index-url --extra-index-url --registry --proxy --https-proxy --index --find-links
        read: -r --requirement -c --constraint
        authority: --cert --cafile --trusted-host
npm pnpm yarn:
  options: {url: --registry}
  subcommands:
    install i ci add update upgrade view info audit outdated search dlx login whoami: *installs
    publish:
      reach: network
      credentials: NODE_AUTH_TOKEN NPM_TOKEN
      flags: --dry-run --provenance --no-git-checks
      options: {url: --registry, text: --access --tag --otp}
uv poetry pipenv bundle:
  subcommands:
    add sync lock install update pip: *installs
    publish:
      reach: network
      credentials: UV_PUBLISH_TOKEN UV_PUBLISH_PASSWORD
      operands: upload*
      flags: --build --dry-run --skip-existing
      options: {url: --publish-url, credential: -t --token -p --password, text: -u --username}
    run exec: {operands: command, options: {text: --with --python --project}}
cargo go gem composer conda mamba micromamba brew apt apt-get dnf yum apk pacman:
  subcommands:
    install get add update upgrade fetch download publish push search require create: *installs
docker podman:
  options: {host: -H --host}
  subcommands:
    pull push search: {reach: network, flags: -aq}
    login: {reach: network, registry: docker.io, operands: api_host, options: {credential: -p --password, piped_login: --password-stdin, text: -u --username}}
kubectl helm oc:
  operands: guess*
  exact: true
  own_file: ~/.kube/config
  flags: -Aiqtw --all --all-namespaces --dry-run? --quiet --show-labels --stdin --tty --watch
  options:
    own_file: --kubeconfig
    api_host: -s --server --kube-apiserver
    reroute: --tls-server-name
    insecure: --insecure-skip-tls-verify
    authority: --certificate-authority
    credential: --token --password
    upload: -f --filename --from-env-file
    data: --from-file
    text: -n --namespace -c --container -l --selector -o --output --context --request-timeout --tail
  variables: {text: KUBE_NAMESPACE}
twine:
  credentials: TWINE_PASSWORD
  operands: text upload*
  flags: --non-interactive --skip-existing --verbose
  options: {url: --repository-url, credential: -p --password, text: -u -r --username --repository}
  variables: {text: TWINE_USERNAME}

# Vendors' own clients. A subcommand that starts the project's code, or changes the client's settings, is opaque.
gh:
  redirected_by: "GH_CONFIG_DIR GH_PAGER GH_EDITOR GH_BROWSER"
  exact: true
  variables: {api_host: GH_HOST, project: GH_REPO, text: GH_DEBUG GH_PROMPT_DISABLED GH_NO_UPDATE_NOTIFIER GH_FORCE_TTY}
  settings: "*/gh/*.yml */.git/* */.gitconfig"
  subcommands:
    gist:
      <<: &gh
        reach: network
        host: api.github.com
        credentials: GH_TOKEN GITHUB_TOKEN
        exact: true
        # Short options mean different things to different subcommands. None of these redirects any.
        flags: -aABcdDfgiklLmnopqrsSuwy
        fields: true
      operands: text upload*
      options: {body: -d --desc, text: -f}
    release: {<<: *gh, operands: text text upload*, options: {body: -n --notes -t --title, upload: -F --notes-file, project: -R --repo}}
    api:
      <<: *gh
      operands: repository
      options: {data: -F --field, body: -f --raw-field, upload: --input, header: -H --header, api_host: --hostname, text: -X --method -q --jq -t --template}
    auth: {<<: *gh, options: {piped_login: --with-token, api_host: -h --hostname, flag: -t}}
    secret variable:
      <<: *gh
      options: {body: -b --body, upload: -f --env-file, project: -R --repo, text: -q --jq --json -e --env -t --template}
    ? issue pr repo run workflow search label status project org cache ruleset ssh-key gpg-key
    : <<: *gh
      operands: text repository*
      options: &gh_options
        body: -b --body -t --title
        upload: -F --body-file --env-file
        api_host: --hostname
        project: -R --repo
        text: -q --jq --json -H --head -S --search -T --template -L --limit -e --env -c --comment --description --homepage
        escape: --editor
      # git takes what follows a `--`.
      values: {repository: '(?!-).*'}
    "*": {<<: *gh, opaque: true, options: *gh_options}
glab:
  redirected_by: "GLAB_CONFIG_DIR"
  host: gitlab.com
  credentials: GITLAB_TOKEN
  exact: true
  fields: true
  operands: text repository*
  flags: -aAbcdfFilmMnpPqstvwXy
  options: {credential: --token, api_host: -h --hostname --api-host, project: -R --repo, header: -H --header, setting: --api-protocol}
  values: {text: 'api|auth|ci|issue|label|mr|release|repo|snippet|user|variable|version', repository: '(?!-).*'}
  variables: {api_host: GITLAB_HOST GITLAB_URI GL_HOST GITLAB_API_HOST}
  settings: "*/glab-cli/* */.git/* */.gitconfig"
aws:
  redirected_by: "AWS_ENDPOINT_URL* AWS_*_FILE AWS_PAGER AWS_DATA_PATH"
  reach: network
  flags: &aws_flags --debug --no-cli-pager --no-paginate --no-sign-request --no-cli-auto-prompt
  options: &aws_options
    endpoint: --endpoint-url
    credential: --access-key-id
    escape: --no-verify-ssl
    setting: --ca-bundle
    text: --profile --region --output --query --color --cli-read-timeout --cli-connect-timeout --cli-binary-format
  values: &aws_values {--region: '[\w$-]+'}
  credentials: &aws_credentials AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN
  variables: {text: AWS_PROFILE AWS_DEFAULT_PROFILE AWS_DEFAULT_OUTPUT AWS_MAX_ATTEMPTS AWS_RETRY_MODE AWS_EC2_METADATA_DISABLED AWS_ACCOUNT_ID}
  settings: "*/.aws */.aws/*"
  subcommands:
    s3:
      <<: &aws {reach: network, host: sts.amazonaws.com, credentials: *aws_credentials, fields: true, flags: *aws_flags, values: *aws_values}
      operands: text remote_source* remote_target
      options: {<<: *aws_options, string: --acl --exclude --include --content-type --cache-control --storage-class --expires-in, dry_run: --dryrun}
    configure: {<<: *aws, options: *aws_options, values: {text: '(?!(?:set|import|sso)\Z).*'}}
    "*": {<<: *aws, options: {<<: *aws_options, upload: --body}}
gcloud:
  redirected_by: "CLOUDSDK_API_* CLOUDSDK_PROXY_* CLOUDSDK_CONFIG CLOUDSDK_PYTHON* CLOUDSDK_*SSL* CLOUDSDK_*CERTS*"
  host: www.googleapis.com
  credentials: CLOUDSDK_AUTH_ACCESS_TOKEN
  fields: true
  exact: true
  flags: -q
  options: {setting: --flags-file --configuration --universe-domain --ssh-flag --scp-flag}
  values: {text: '(?!(?:ssh|scp|emulators|interactive|components|docker|api_endpoint_overrides/.*|proxy/.*|\S*(?:ssl_validation|ca_certs_file|universe_domain|token_host))\Z).*'}
  variables: {text: CLOUDSDK_CORE_PROJECT CLOUDSDK_COMPUTE_ZONE CLOUDSDK_CORE_DISABLE_PROMPTS GOOGLE_CLOUD_PROJECT}
  settings: "*/gcloud/*"
az:
  redirected_by: "AZURE_CONFIG_DIR AZURE_CLOUD_NAME AZURE_CLI_*"
  host: management.azure.com
  credentials: AZURE_CLIENT_SECRET
  fields: true
  flags: -gilmnopstwy
  options: {url: --url --uri --blob-endpoint --org --organization, repository: -u, data: --body -b, upload: --file -f --source --src --src-path}
  values: {text: '(?!(?:cloud|config|configure|extension|ssh|interactive)\Z).*'}
  variables: {text: AZURE_CLIENT_ID AZURE_TENANT_ID AZURE_SUBSCRIPTION_ID}
  settings: "*/.azure/*"
stripe:
  host: api.stripe.com
  credentials: STRIPE_API_KEY STRIPE_SECRET_KEY
  fields: true
  exact: true
  flags: -acehijlpsv
  options:
    credential: --api-key
    body: -d --data
    string: --forward-to --forward-connect-to
    url: --api-base --files-api-base --dashboard-base
    setting: --config --no-wss --skip-verify
  values: {text: '(?!(?:plugin|samples|apps|config|serve)\Z|\w+://).*'}
  settings: "*/stripe/config.toml"
openai:
  redirected_by: "OPENAI_BASE_URL OPENAI_API_BASE"
  host: api.openai.com
  credentials: OPENAI_API_KEY
  flags: -v --stream --verbose
  options:
    credential: -k --api-key
    url: -b --api-base --proxy --azure-endpoint
    upload: -f --file
    text: -o --organization -m --model -i --id -n -M --max-tokens --temperature --prompt --purpose -g+ --message+
  variables: {text: OPENAI_ORG_ID OPENAI_PROJECT_ID OPENAI_MODEL}
hf huggingface-cli:
  redirected_by: "HF_ENDPOINT"
  host: huggingface.co
  credentials: HF_TOKEN
  operands: text text upload*
  flags: -y --add-to-git-credential --create-pr --exist-ok --force-download --private --quiet --yes
  options: {credential: --token, text: --repo-type --type --revision --include --exclude --local-dir --cache-dir --commit-message}
  variables: {text: HF_HUB_ENABLE_HF_TRANSFER HF_HUB_DISABLE_*}
vercel:
  redirected_by: "NODE_OPTIONS NODE_TLS_* NODE_EXTRA_CA_CERTS"
  host: api.vercel.com
  credentials: VERCEL_TOKEN
  flags: -dfy --debug --force --json --logs --no-color --no-wait --prebuilt --prod --yes
  options: {credential: -t --token, url: --api, text: -S --scope --team -e --env -b --build-env -m --meta --environment --target --project --cwd --limit}
  values: &starts_nothing {text: '(?!(?:dev|dev:exec|build|local|local:run|run|exec|serve|plugins?(?::.*)?|ssh|console|proxy|config)\Z).*'}
  variables: {text: VERCEL_ORG_ID VERCEL_PROJECT_ID}
netlify:
  redirected_by: "NETLIFY_API_URL NODE_OPTIONS NODE_TLS_* NODE_EXTRA_CA_CERTS"
  host: api.netlify.com
  credentials: NETLIFY_AUTH_TOKEN
  flags: -p --force --json --no-build --prod
  options: {credential: --auth, text: -d --dir -s --site -m --message --alias --context --data --name}
  values: *starts_nothing
  variables: {text: NETLIFY_SITE_ID}
heroku:
  redirected_by: "HEROKU_HOST HEROKU_API_URL NODE_OPTIONS NODE_TLS_* NODE_EXTRA_CA_CERTS"
  host: api.heroku.com
  credentials: HEROKU_API_KEY
  flags: -Ajst --all --json --shell --tail
  options: {text: -a --app -n --num -r --remote --confirm --team --region}
  values: {text: '(?!(?:local|plugins|git|container|ps:exec)(?::.*)?\Z).*'}
  variables: {text: HEROKU_APP}
fly flyctl:
  redirected_by: "FLY_*_BASE_URL"
  host: api.fly.io
  credentials: FLY_API_TOKEN FLY_ACCESS_TOKEN
  flags: -jny --all --detach --json --no-tail --now --remote-only --stage --verbose --yes
  options: {credential: -t --access-token, text: -a --app -c --config -o --org -r --region -i --image -e --env --strategy}
  values: *starts_nothing
  variables: {text: FLY_APP}
doctl:
  redirected_by: "DIGITALOCEAN_API_URL DIGITALOCEAN_CONFIG"
  host: api.digitalocean.com
  credentials: DIGITALOCEAN_ACCESS_TOKEN
  fields: true
  exact: true
  flags: -fov
  options: {credential: -t --access-token, url: -u --api-url, setting: -c --config}
  values: *starts_nothing
  settings: "*/doctl/*"
wrangler:
  redirected_by: "*_API_BASE_URL NODE_OPTIONS NODE_TLS_* NODE_EXTRA_CA_CERTS"
  host: api.cloudflare.com
  credentials: CLOUDFLARE_API_TOKEN
  flags: -y --dry-run --json --local --minify --remote --yes
  options: {text: -e --env --name --branch --project-name --command --binding --namespace-id --format --file}
  values: *starts_nothing
  variables: {text: CLOUDFLARE_ACCOUNT_ID WRANGLER_SEND_METRICS}
  settings: "*/wrangler.* */.env"
supabase:
  host: api.supabase.com
  credentials: SUPABASE_ACCESS_TOKEN
  flags: --debug --dry-run --linked --local --no-verify-jwt --yes
  options: {credential: --token, database: --db-url, text: -o --output --project-ref --project-id --schema --lang --org-id}
  values: *starts_nothing
  variables: {text: SUPABASE_PROJECT_ID SUPABASE_PROJECT_REF SUPABASE_URL}
