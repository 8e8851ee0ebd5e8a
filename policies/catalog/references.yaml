# How the bytes of files and variables pass through programs on their way to a network, and which are searched.
# A program that is not named here prints all that it is given. Regexes are tried on one simple command, unquoted.

# These print nothing of what they are given, or only a number or a digest.
opaque:
  - '(?:wc|md5(?:sum)?|sha\d*sum|b[23]sum|cksum|sum|cmp|file|stat|du|test|\[|true|false|:|sleep|date)(?: |$)'
  - '(?:source|\.|read|unset|cd|pushd|popd|mkdir|touch|rm|chmod|mv|ln)(?: |$)'
  - '(?:export|local|readonly|declare|typeset|set) (?!-p\b|-x$)'
  - 'openssl (?:dgst|sha\d+|md5|x509|req)\b|openssl (?:rsa|ec|pkey) .*-pubout|ssh-keygen -[ly]'
  - 'git (?:-C \S+ )?(?:status|add|commit|check-ignore|ls-files|rev-parse)\b'

# What these write cannot be searched, so a file that they made is judged by the files that it was made from.
ciphers:
  - 'openssl (?:enc|aes|des|bf|cast|camellia|chacha|rc\d|sm4|aria|smime|cms|rsautl|pkeyutl)(?!.* -(?:d|decrypt)\b)'
  - 'gpg2?(?!.* (?:-d|--decrypt)\b).* (?:-[a-z]*[ce][a-z]*|--symmetric|--encrypt)\b'
  - '(?:r?age|ccrypt|mcrypt|scrypt|aespipe)\b(?!.* (?:-d|--decrypt|dec)\b)'
  - 'zip .*(?<= )(?:-[a-z]*[eP]|--password|--encrypt)|(?:7z[azr]?|rar) a '
  - 'tr (?!-[a-z]*[ds])'

# Given FILE and no other output, these write FILE with an ending.
endings: {gzip: [.gz], bzip2: [.bz2], xz: [.xz], zstd: [.zst], lz4: [.lz4], brotli: [.br], gpg: [.gpg, .asc], ccrypt: [.cpt]}

# Inside a folder, these take a symbolic link as it is. Any other program takes what it leads to.
keep_links:
  - '(?:g|bsd)?tar (?!(?:.* )?(?:-?[a-zA-Z]*h[a-zA-Z]*|--dereference) )'
  - '(?:rsync|rclone|cp) (?!(?:.* )?(?:-[a-zA-Z]*[Lk][a-zA-Z]*|--copy-\S*links|--dereference) )'
  - '(?:npm|pnpm|yarn|docker|podman|kubectl|oc|mv|ln) |zip (?:.* )?(?:-[a-z]*y|--symlinks)'

# How a program is told to leave files out.
#   anchored    a pattern is matched from the folder that it was given, and not at any depth
#   positional  it only counts before the folder
selections:
  tar gtar bsdtar: {exclude: [--exclude], exclude_from: [-X, --exclude-from], positional: true}
  rsync rclone: {exclude: [--exclude], exclude_from: [--exclude-from], include: [--include], rules: [-f, --filter]}
  zip: {exclude: [-x, --exclude], only: [-i, --include], anchored: true, lists: true}
  aws s3cmd: {exclude: [--exclude], include: [--include], anchored: true}
  grep egrep fgrep: {exclude: [--exclude, --exclude-dir], only: [--include]}
  gsutil: {regex: [-x]}

# Commands that print a credential, and the hosts that it is for. With no hosts, it may be any vendor's.
# A `*` stands within one label. No host is listed where a customer's own code answers.
printers:
  - {name: gh-auth-token, command: 'gh auth (?:token|status .*(?:-t|--show-token)|git-credential get)',
     hosts: [api.github.com, uploads.github.com, github.com, raw.githubusercontent.com, ghcr.io]}
  - {name: glab-token, command: 'glab (?:config get token|auth status .*(?:-t|--show-token))', hosts: [gitlab.com, registry.gitlab.com]}
  - name: aws-credentials
    command: >-
      aws .*(?:configure (?:get \S*(?:secret|token|access_key)|export-credentials)|get-login-password|get-authorization-token|sts
      (?:get-session-token|get-federation-token|assume-role)|iam create-access-key|eks get-token|generate-db-auth-token)
    hosts: [sts.amazonaws.com, "*.dkr.ecr.*.amazonaws.com", public.ecr.aws]
  - {name: gcloud-identity-token, command: 'gcloud .*print-identity-token', hosts: ["*.googleapis.com"]}
  - {name: gcloud-access-token, command: 'gcloud .*(?:print-access-token|config-helper)', hosts: ["*.googleapis.com", gcr.io, "*.gcr.io", "*.pkg.dev"]}
  - name: azure-access-token
    command: 'az (?:account get-access-token|acr login .*--expose-token|storage account (?:keys list|show-connection-string))'
    hosts:
      [management.azure.com, graph.microsoft.com, dev.azure.com, "*.vault.azure.net", "*.blob.core.windows.net", "*.azurecr.io",
       "*.openai.azure.com", "*.cognitiveservices.azure.com"]
  - {name: heroku-token, command: 'heroku auth:token', hosts: [api.heroku.com, registry.heroku.com]}
  - {name: fly-token, command: 'fly(?:ctl)? (?:auth token|tokens create)', hosts: [api.fly.io, api.machines.dev, registry.fly.io]}
  - {name: huggingface-token, command: 'hf auth token', hosts: [huggingface.co, router.huggingface.co]}
  - {name: npm-login, command: '(?:npm|pnpm|yarn) (?:config )?get \S*(?:_auth|_password|npmAuthToken)'}
  - {name: gpg-secret-key, command: 'gpg2? .*--export-secret-(?:sub)?keys?\b'}
  - name: named-secret
    command: >-
      (?:(?:terraform|tofu) output|pulumi (?:config get|stack output)|heroku config:get|netlify env:get|dotenvx? get)
      (?:-\S+ )*\S*(?i:password|secret|token|(?:api|private|access)_?key)(?:_(?i:key|value))?(?: |$)
  - {name: git-credential, command: 'git .*credential(?: fill|-\w+ .*get)|(?:git|docker)-credential-\S+ get'}
  - name: kubernetes-secret
    command: '(?:kubectl|oc) .*(?:get secrets?\b.*(?:-o ?=?(?:json|yaml|go-|template)|--output|--template)|create token|config view .*--(?:raw|flatten)|whoami (?:-t|--show-token))'
  - name: stored-secret
    command: >-
      (?:vault|bao) (?:kv get|read|print token|token create)|op (?:read|inject|item get|document get)|bw get|lpass show|(?:pass|gopass)
      (?!ls|list|find|git|init|insert|rm|generate)\S|doppler secrets|infisical (?:secrets|export)|secret-tool lookup|keyring get|security
      find-\w+-password .*-[wg]|sops .*(?:-d|decrypt)\b|ansible-vault view|aws .*(?:get-secret-value|--with-decryption)|gcloud .*secrets
      versions access|az keyvault secret (?:show|download)|heroku config(?: |$)
# A printer that is asked for this prints something about the secret.
about: '(?:--query[= ]|jsonpath=)\S*(?:[iI]d|[nN]ame|[vV]ersion|Date|ARN|Expiration|expiresOn)\b(?![_.])|/(?:username|url|host)$'

# Among the files of a folder or a push, secrets are looked for in these as in a file that was read.
credential_files:
  [credentials, "credentials.*", "*[-_.]credentials.json", "secrets.*", "secret.*", "*.secret", "*.secrets", "*.pem", "*.key",
   "id_rsa*", "id_ed25519*", "id_ecdsa*", "id_dsa*", "*.tfvars", "*.tfstate", "*service[-_]account*.json", "client_secret*.json",
   token, token.json, token.txt, "*.token", kubeconfig, .npmrc, .pypirc, .netrc, .pgpass, .git-credentials, .htpasswd]
# But not if they are source code, where only vendors' formats count, as in every other file.
code_endings: [.py, .js, .mjs, .cjs, .ts, .tsx, .jsx, .go, .rs, .rb, .java, .kt, .cs, .c, .h, .cc, .cpp, .php, .swift, .html, .css, .svg]
# Formats that projects publish on purpose, in an app's own source.
published_kinds: [google-api-key, google-oauth-secret, jwt, algolia-key, firebase-messaging-key]
# A path with one of these words shows examples. Only a secret that is known from elsewhere counts there.
example_words:
  [test, tests, testing, testdata, spec, specs, fixture, fixtures, mock, mocks, fake, dummy, example, examples, sample, samples, demo,
   doc, docs, documentation, readme, changelog, snapshots, snap, cassettes, corpus, e2e, stories, md, mdx, rst, adoc, conftest]
# Other people's code, of which there is a great deal. It is searched for known secrets as they are spelt, without decoding.
package_folders: [node_modules, bower_components, site-packages, dist-packages, vendor, Pods, .yarn, .pnpm-store, .terraform, .gradle, .m2]
