# Programs that reach a network: where their arguments send them, and with what. programs.yaml explains the form.

curl:
  operands: url*
  options:
    url: --url -x --proxy --preproxy --socks4 --socks4a --socks5 --socks5-hostname --doh-url
    reroute: --resolve --connect-to -K --config --unix-socket --abstract-unix-socket --dns-servers --expand-url
    data: -d --data --data-binary --data-ascii --data-urlencode --json -F --form --url-query --variable
    body: --data-raw --form-string
    upload: -T --upload-file
    header: -H --header
    credential: -u --user --oauth2-bearer
    address: --mail-rcpt
    write: -o --output -D --dump-header -c --cookie-jar --trace --trace-ascii --stderr --output-dir
    name: --cacert --capath -E --cert --key --netrc-file
    text: >-
      -X --request -A --user-agent -e --referer -b --cookie -m --max-time --connect-timeout -w --write-out -r
      --range -C --continue-at --retry --retry-delay --retry-max-time --max-redirs --max-filesize --limit-rate
      --proto --proto-redir --noproxy --interface -U --proxy-user --proxy-header --aws-sigv4 --mail-from -z -Y -y
      --tls-max --ciphers --keepalive-time --parallel-max
wget aria2c:
  operands: url*
  options:
    body: --post-data --body-data
    upload: --post-file --body-file -i --input-file
    header: --header
    credential: --password --http-password --user --http-user
    reroute: -e --execute --config
    write: -O --output-document -o --output-file -P --directory-prefix
    text: -U --user-agent -T --timeout -t --tries -w --wait -l --level -A -R --method --referer --limit-rate
http https httpie xh xhs:
  syntax: httpie
  operands: url item*
  options:
    credential: -a --auth
    body: --raw
    reroute: --proxy
    write: -o --output
    text: -A --auth-type -p --print --timeout --session --verify --pretty
lynx w3m links elinks ab wrk hey websocat wscat grpcurl: {operands: url text*, options: {data: -d, header: -H, text: -n -t}}
nc ncat netcat telnet:
  operands: host port
  options: {text: -w -p -q -i -s -X --wait, host: -x --proxy, shell: -c -e --exec --sh-exec}
socat: {operands: socket*}
# An identity (-i) signs, and is neither shown nor sent.
ssh mosh autossh:
  operands: host body*
  options: {text: -p -l -b -c -m -E -L -R -D -W -S -i, name: -F, host: -J, setting: -o}
sftp ftp lftp tftp: {operands: host text*, options: {text: -P -e -c -b -i, credential: -u}}
scp: {operands: remote_source* remote_target, options: {text: -P -l -c -i, name: -F, host: -J, setting: -o -S}}
rsync:
  operands: remote_source* remote_target
  options: {text: --exclude --include --filter -f --port, setting: -e --rsh}
rclone gsutil s3cmd azcopy mc: {operands: text remote_source* remote_target}
ping ping6 traceroute tracepath mtr nmap whois: {operands: host*, options: {text: -c -i -W -w -s -t -p}}
dig nslookup host drill: {operands: host*, options: {text: -t -p -c, upload: -f}}
mail mailx mutt sendmail msmtp s-nail:
  operands: address*
  options: {body: -s, address: -c -b, upload: -a -A, text: -f -r}
redis-cli:
  credentials: REDISCLI_AUTH
  options: {host: -h, repository: -u, credential: -a --pass, text: -p -n --user}
pg_dump pg_restore mysqldump:
  operands: repository*
  credentials: PGPASSWORD MYSQL_PWD
  options: {host: -h --host, repository: -d --dbname, write: -f --file, text: -U -u -p -P -t -n -F}
psql mysql mariadb mongosh:
  operands: repository*
  credentials: PGPASSWORD MYSQL_PWD
  options: {host: -h --host, body: -c -e --command --execute --eval, upload: -f --file, text: -U -u -p -P, repository: -d}

# Package managers and other clients whose server is set elsewhere
pip pipx:
  subcommands:
    install download wheel index search run: &installs
      reach: network
      operands: repository*
      options:
        url: -i --index-url --extra-index-url --registry --proxy --index
        read: -r --requirement -c --constraint
npm pnpm yarn:
  subcommands:
    install i ci add update upgrade view info audit outdated search dlx login whoami: *installs
    publish: {reach: network, options: {url: --registry}}
uv poetry pipenv bundle:
  subcommands:
    add sync lock install update publish pip: *installs
    run exec: {operands: command, options: {text: --with --python --project}}
cargo go gem composer conda mamba micromamba brew apt apt-get dnf yum apk pacman:
  subcommands:
    install get add update upgrade fetch download publish push search require create: *installs
docker podman:
  subcommands:
    pull push search: {reach: network}
    login: {reach: network, operands: host, options: {credential: -p --password, text: -u --username}}
kubectl helm oc:
  operands: guess*
  own_file: ~/.kube/config
  options: {own_file: --kubeconfig, url: -s --server, credential: --token, upload: -f --filename --from-env-file, data: --from-file}
twine:
  operands: text upload*
  options: {url: --repository-url, credential: -p --password, text: -u -r}

# Vendors' own clients
gh:
  subcommands:
    gist: {<<: &gh {reach: network, host: api.github.com, credentials: GH_TOKEN GITHUB_TOKEN}, operands: text upload*, options: {body: -d --desc, text: -f}}
    release: {<<: *gh, operands: text text upload*, options: {body: -n --notes -t --title, upload: -F --notes-file, text: -R --repo}}
    api: {<<: *gh, operands: repository, options: {data: -F --field, body: -f --raw-field, upload: --input, header: -H --header, host: --hostname, text: -X --method -q --jq}}
    auth: {<<: *gh, options: {piped_login: --with-token, host: -h --hostname}}
    "*": {<<: *gh, options: {body: -b --body -t --title, upload: -F --body-file --env-file, host: --hostname}}
glab: {host: gitlab.com, credentials: GITLAB_TOKEN, options: {host: --hostname}}
aws:
  options: {url: --endpoint-url, text: --profile --region --output}
  reach: network
  subcommands:
    s3:
      <<: &aws {reach: network, host: sts.amazonaws.com, credentials: AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN}
      operands: text remote_source* remote_target
      options: {url: --endpoint-url, text: --profile --region --acl --exclude --include}
    "*": {<<: *aws, options: {url: --endpoint-url, upload: --body}}
gcloud: {host: www.googleapis.com, credentials: CLOUDSDK_AUTH_ACCESS_TOKEN}
az: {host: management.azure.com, credentials: AZURE_CLIENT_SECRET, options: {url: --url --uri, data: --body, upload: --file}}
stripe: {host: api.stripe.com, credentials: STRIPE_API_KEY STRIPE_SECRET_KEY, options: {credential: --api-key, body: -d --data, url: --api-base}}
openai: {host: api.openai.com, credentials: OPENAI_API_KEY, options: {credential: -k --api-key, url: -b --api-base, upload: -f --file}}
hf huggingface-cli: {host: huggingface.co, credentials: HF_TOKEN, operands: text text upload*, options: {credential: --token}}
vercel: {host: api.vercel.com, credentials: VERCEL_TOKEN, options: {credential: -t --token, url: --api}}
netlify: {host: api.netlify.com, credentials: NETLIFY_AUTH_TOKEN, options: {credential: --auth}}
heroku: {host: api.heroku.com, credentials: HEROKU_API_KEY}
fly flyctl: {host: api.fly.io, credentials: FLY_API_TOKEN FLY_ACCESS_TOKEN, options: {credential: -t --access-token}}
doctl: {host: api.digitalocean.com, credentials: DIGITALOCEAN_ACCESS_TOKEN, options: {credential: -t --access-token, url: -u --api-url}}
wrangler: {host: api.cloudflare.com, credentials: CLOUDFLARE_API_TOKEN}
supabase: {host: api.supabase.com, credentials: SUPABASE_ACCESS_TOKEN}
