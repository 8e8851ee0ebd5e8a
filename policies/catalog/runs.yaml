# How a program is handed a credential, where programs-network.yaml does not spell out all its options.
# Such a program may take the credential to any host that its command names. Regexes are matched whole.

# These run the package that follows them.
launchers: '(?:npx|bunx|pnpx|uvx|(?:pnpm|yarn) (?:dlx|exec)|pipx run)(?: -y| --yes)? '

# An option that is named like a credential takes one, in any program. These programs have other options for it.
# One with `here` calls this machine unless its command names a host. One that is `offline` uses its login on files alone.
clients:
  sqlcmd bcp tsql mssql-cli: {login: -P, here: true}
  clickhouse clickhouse-client clickhouse-benchmark mysqlsh mysqlcheck mysqlimport mysqlshow mycli pgcli cockroach usql:
    {login: -p, here: true}
  cqlsh cypher-shell rabbitmqadmin mongorestore mongoimport mongostat mongotop couchbase-cli surreal crash:
    {login: -p, here: true}
  nodetool: {login: -pw, here: true}
  redis-benchmark iredis memtier_benchmark: {login: -a, here: true}
  redis-server valkey-server: {login: --requirepass --masterauth, here: true}
  influx: {login: -t, here: true}
  etcdctl: {login: --user, here: true}
  ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami: {login: -w, here: true}
  mosquitto_sub mosquitto_rr: {login: -P --pw, here: true}
  arangosh nats consul nomad meilisearch typesense-server jupyter flyway liquibase goose migrate dbmate atlas sqlx diesel: {here: true}
  keytool jarsigner: {login: -storepass -keypass -srcstorepass -deststorepass, offline: true}
  openssl: {login: -passin -passout -hmac, offline: true}
  unzip: {login: -P, offline: true}
  gpg gpg2 apksigner qpdf: {offline: true}
  sshpass: {login: -p}
  doctl: {login: -t}

# The value of one of these, or of a variable that is named so, is a host, whatever it looks like.
host_options: '(?i)-[hs]|--?[\w.-]*(?:host(?:name)?s?|servers?|url|uri|addr(?:ess)?|endpoints?|proxy|brokers?)'
# Any other word with a dot in it may be a host too, unless it ends like a file.
file_endings:
  [sql, cql, cypher, csv, tsv, json, jsonl, yaml, yml, toml, ini, conf, cfg, env, xml, txt, log, dump, bin, db, gz, tgz, tar,
   bz2, xz, jar, war, apk, aab, jks, keystore, p12, pfx, pem, crt, cer, key, gpg, asc, enc, ldif, js, ts, mjs, html, pdf, png,
   exe, tsx, jsx, cjs, rb, php, go, csproj, sln, tf, tfvars, tfplan, ipynb, lock, sqlite, main, worker, celery, wsgi, asgi, settings]
# The value of one of these says who logs in, even if it looks like a mail address.
user_options: '--?(?:[\w-]*-)?(?:email|user|username)'
# A word that follows one of these is a login too, if it cannot be a host.
login_commands: [login, add-authtoken, authtoken, set-token]
# In an argument: it may make the client start another program.
starts_programs: '(?is).*(?:(?:\A|[\s;])(?:\\?!|\.?(?:shell|system)\b)|\b(?:curl|wget|nc|ncat|socat|bash)\b|\$\(|`).*'

# What stands before a `NAME=VALUE` that a program takes as a variable. After an interpreter only the first kind counts.
properties: '-[DP]'
setting_options: [-e, --env, --env-var, -var, --var, --variable, --set, --set-string, --build-arg, --secret]
# In these commands every such word is one.
assigning: 'make(?: \w[\w./-]*(?:=[^\s$]*)?)*|act .*|cross-env(?: \w+=\S*)+ [^=]*'
# And these are given code, are told where a name leads, or show their variables.
shows_settings: '(?s)cross-env .* (?:-\w*c|env|printenv)(?: .*)?|(?:docker|podman)\S* (?:(?!(?:compose |buildx )?(?:run|build) |compose exec ).*|.* (?:-c|--entrypoint\S*|--dns\S*|--add-host(?![ =]\S+:host-gateway)\S*|env|printenv)(?: .*)?)'

# Commands that put a secret into the store that the project or the user has set up, or only work on it here.
# Any option but those listed may name somebody else's store. A `host` group is who will later be given the secret.
stores:
  'gh secret set': -b --body -e --env -f --env-file -a --app
  'glab variable set(?=.* (?:-m|--masked))': -v --value -m --masked -p --protected -s --scope
  '(?:fly|flyctl) secrets (?:set|import)': --stage --detach
  'heroku config:set': -r --remote
  'vercel env add': --force --sensitive
  'netlify env:set': --context --secret --scope
  'wrangler (?:pages )?secret (?:put|bulk)': -e --env --name --project-name
  'supabase secrets set': --env-file
  'doppler secrets set': -c --config -p --project --silent
  'pulumi config set(?=.* --secret)': --secret --path
  '(?:vault|bao) (?:kv (?:put|patch)|login)': -mount -no-print
  'aws (?:ssm put-parameter|secretsmanager create-secret)': --name --type --value --overwrite --description --secret-string --region
  'gcloud secrets (?:create|versions add) [\w-]+(?= |\Z)': --data-file --replication-policy
  '(?:kubectl|oc)(?: -n \S+)? create secret generic': -n --namespace --from-literal --from-file --from-env-file --type --dry-run -o
  'kubectl config set-credentials': --token --username --password
  '(?:docker|podman) secret create': ''
  'aws configure set aws_\w+': --profile
  'dotnet user-secrets set': --project -p
  'security add-generic-password': -a -s -w -U -l
  'secret-tool store': --label
  'poetry config pypi-token\.(?:test)?pypi': ''
  '(?:npm|pnpm|yarn) (?:config )?set //(?P<host>[^/ ]+)/\S*:_authToken': --global -g --location
  'composer config (?:-g |--global )?[a-z-]+\.(?P<host>\S+)': -g --global --auth
  'helm registry login (?P<host>[^-\s]\S*)': -u -p --username --password --password-stdin
  'git filter-repo': --replace-text --force
  'mc alias set \S+ (?P<host>\S+)': --api
  '(?:redis|valkey)-cli (?i:auth)': ''
  'rabbitmqctl (?:authenticate_user|add_user|change_password)': ''
  'gpg2?(?=.* --passphrase-fd)': --batch --yes --passphrase-fd --pinentry-mode --sign --detach-sign --armor -a -d --decrypt
  'jwt decode': --json
  htpasswd: -b -c -n -B -bc -cb -nb -bn -nbB -Bbn -bB -Bb
# What may stand beside one, to prepare it or to see that it has worked.
checks: >-
  (?:npm|pnpm|yarn) whoami|(?:gh|glab|fly|flyctl|vercel|(?:npx )?wrangler|supabase|docker|dotnet) (?:secrets?|user-secrets|variable|env) (?:list|ls)|aws
  (?:sts get-caller-identity|configure list)|dotnet user-secrets init|mc (?:ls|mb) [\w-]{1,15}(?:/[\w-]{0,15})?|echo ["']?[A-Za-z .]{1,15}["']?
# What may stand in the same command, to feed one.
feeders: [echo, printf, cat, grep, cut, tr, base64, head, tail]

# A run that prints only a signature. The group is its key.
signs: 'openssl (?:dgst -)?(?:sha\d+|md5)(?: -(?:binary|hex|r))* -hmac (\S+)(?: -(?:binary|hex|r))*'
# These give a process id, a time or a folder, and so neither a secret nor a host.
idle_expansions: '\$!|\$\((?:pwd|git rev-parse --show-toplevel|date \+%s|lsof -t ?-?i ?:\d+|seq[ \d]+)\)'

# Files that a command may fill with a secret before it starts a program, which then reads them.
settings_files: '(?:\S*/)?(?:\.env(?:\.[\w.-]+)?|\.envrc|\.dev\.vars|\.npmrc|\.pgpass|\.pypirc)'
