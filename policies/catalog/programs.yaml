# What Interlock knows about the programs in a shell command. programs-local.yaml lists those that cannot
# reach a network, programs-network.yaml those that do, and this file those that can do anything.
# A key holds one or more names. An entry may have:
#
#   operands          their roles in order; the one with * takes all that the others leave (default: text*)
#   flags             options that take no value and change nothing here: `-abc` is three, `--no-*` any negation
#   options           role: the options that have it. `--color?` takes a value only if it is attached, and `--arg+`
#                     a name first. One that is listed under `escape` too keeps its other role.
#                     An option that is listed nowhere makes the command opaque.
#   values            option or role: a regex for the values that are known
#   ordered           its options end at the first operand
#   exact             it takes no abbreviations, and reads -x=1 as -x 1
#   fields            any other long option is a field of the request
#   opaque            it may start another program, whatever its arguments
#   builtin           it is part of the shell, and reads no environment
#   variables         role: the variables that it reads, besides known_variables
#   redirected_by     more variables that count even when they come from a sourced file
#   settings          files that steer it, so that a command that also changes one is opaque
#   port              a database client's own. With no host, it calls this machine.
#   instead_of_first  options that stand in for the first operand, as -e does for grep
#   subcommands       entries of the same form, each with its own `reach`; "*" is any other
#   recursive         it takes a folder whole without being asked
#   escape            a regex for inline code that can start another program
#   host              the vendor's API, which it contacts unless told otherwise
#   registry          where its login goes if the command names no other place
#   credentials       the variables that it logs in with
#   modules           those that only pass text along when it runs them with -m
#   own_file          one that it reads unasked, so that naming it in the role own_file changes nothing
#   syntax            a quirk that interlock/calls/shell/ knows by this name
#
# Roles of files:     read, write, edit, name (not opened), change (not read), remove, move, link, target,
#                     archive, folder (the working one), guess (may be no file)
# Roles of scripts:   command (the rest is one), shell, code, sed, patch, variable, placeholder, text, string, format,
#                     setting (may start another program), git_setting
# Roles on a network: url, host, port, address, repository, remote_source, remote_target, socket, reroute,
#                     body, data (may be @FILE), upload, header, item, credential, api_host (over https), project,
#                     endpoint (a URL in place of the vendor's host), database, query, authority (of certificates)
# Switches:           flag, recursive, in_place, extract, inline, lookup, posts, escape (starts another program),
#                     piped_login (its input is the credential), indirect (may start one that is set elsewhere),
#                     insecure (checks no certificate), secure (uses TLS), dry_run (copies no file)

system_folders: /bin /usr/bin /sbin /usr/sbin /usr/local/bin /opt/homebrew/bin

# The shell itself acts on these, or hands them to every program, so that setting one makes a command opaque.
steering_variables: >-
  PATH path fpath FPATH CDPATH cdpath module_path LD_* DYLD_* GCONV_PATH LOCPATH NLSPATH BASH* IFS HOME PWD ZDOTDIR SHELL
  SHELLOPTS PS[0-4] PROMPT_COMMAND GLOBIGNORE EXECIGNORE POSIXLY_CORRECT RANDOM SRANDOM OPTIND SECONDS HISTCMD MAILCHECK
  LINENO DIRSTACK PIPESTATUS GROUPS FUNCNAME COMP_* TEXTDOMAIN* NULLCMD READNULLCMD
# These may have been exported before the command began, so that a plain assignment reaches its programs too.
inherited_variables: >-
  *PYTHON* PERL* RUBY* NODE_* MANPATH GIT_* *PAGER *EDITOR VISUAL BROWSER LESS* TAPE RSH ZIPOPT GZIP *_OPTIONS *_OPTS *_OPT
  *ASKPASS XDG_* OPENSSL_* SSL* HOSTALIASES LOCALDOMAIN RIPGREP_* CURL_* WGETRC *_CA_BUNDLE AWS_* GH_* GITLAB_* GLAB_*
  CLOUDSDK_* AZURE_* STRIPE_* OPENAI_* HF_* VERCEL_* NETLIFY_* HEROKU_* FLY_* DIGITALOCEAN_* CLOUDFLARE_* CF_* WRANGLER_*
  SUPABASE_* PG* PSQL* MYSQL_* KUBE* DOCKER_* npm_config_* NPM_CONFIG_* PIP_*
# No program is steered by these, in its environment: how output looks, who commits, and logins. PATH is judged
# by its value.
known_variables: >-
  ? PATH LANG LANGUAGE LC_* TZ TERM COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR* LS_COLORS GREP_COLOR* TIME_STYLE TMPDIR CI DEBUG
  DEBIAN_FRONTEND COPYFILE_DISABLE NODE_ENV PYTHONUNBUFFERED PYTHONIOENCODING PYTHONDONTWRITEBYTECODE NO_PROXY no_proxy
  GIT_AUTHOR_* GIT_COMMITTER_* GIT_TERMINAL_PROMPT GIT_OPTIONAL_LOCKS GIT_LFS_SKIP_SMUDGE *REGION *_KEY_ID
  KEY *_KEY *APIKEY TOKEN *_TOKEN SECRET *_SECRET *PASSWORD PASS *_PASS *PASSPHRASE *_PWD *_PAT *_AUTH *_SID
# An application's own settings. They are known too, except to a client that may have one of that name.
data_variables: >-
  URL *_URL *_URI *_DSN HOST *_HOST PORT *_PORT USER *_USER *USERNAME NAME *_NAME ID *_ID *_DB DB *_DATABASE ENV *_ENV *EMAIL
  *_MODEL MODEL VALUE *_VALUE OLD NEW OWNER REPO *_REPO BRANCH VERSION *_VERSION *_TIMEOUT *_LEVEL *_BUCKET
  *_PROJECT *_KEY *_TOKEN *_SECRET *PASSWORD KEY TOKEN SECRET
# These redirect any client or change whom it trusts, so they count even when they come from a sourced file.
transport_variables: >-
  http_proxy https_proxy all_proxy HOME LD_PRELOAD DYLD_INSERT_LIBRARIES XDG_CONFIG_HOME HOSTALIASES SSL_CERT_FILE SSL_CERT_DIR
  SSLKEYLOGFILE OPENSSL_CONF *_CA_BUNDLE
# A network program may connect to whatever one of these names.
routing_variables: >-
  http_proxy https_proxy all_proxy ftp_proxy *_ENDPOINT_URL* *_API_BASE *_BASE_URL
  *_API_URL npm_config_registry PIP_*INDEX_URL TWINE_REPOSITORY_URL HF_ENDPOINT
credential_headers: >-
  authorization proxy-authorization cookie *api-key *api_key *apikey *-token *-auth-key *-secret *-secret-key
  *-subscription-key *-application-key *-access-key token

# What runs a client in one of the user's own containers, or in a database's official image, up to that command.
# Any other option could name somebody else's cluster, and leaves the whole command opaque.
entering_containers: >-
  (?x) (?: (?:kubectl|oc) (?=.*?[ ]exec[ ]) (?: [ ] (?: -[itq]+ | --(?:stdin|tty|quiet) | [a-z0-9][\w./-]*
  | (?:-n|-c|--namespace|--container|--context) [ =] [\w.:/@-]+ ) )+ [ ]--
  | (?:docker|podman) (?: [-\ ]compose (?: [ ] (?:-f|-p|--file|--project-name|--profile) [ =] [\w./-]+ )* )?
  [ ]exec (?: [ ] (?: -[itT]+ | --(?:interactive|tty)
  | (?:-u|-w|--user|--workdir) [ =] \S+ | (?:-e|--env) [ ] \w+=\S* ) )* [ ] \w[\w.-]*
  | (?:docker|podman) [ ]run (?: [ ] (?: -[dit]+ | --(?:rm|interactive|tty) | (?:--net(?:work)?|--name|-p) [ =] [\w.:-]+
  | (?:-e|--env) [ ] \w+=\S* ) )* [ ] (?:postgres|mysql|mariadb|redis|mongo) (?: :[\w.-]+ )? )
  (?= [ ] (?:.*[\s\x00])? (?:(?:redis|valkey|keydb)-(?:cli|server)|psql|pg_\w+|mysql\w*|mariadb[\w-]*|mongo\w*
  |(?:\S*/)?sqlcmd|clickhouse[\w-]*|cqlsh|cypher-shell|influx|etcdctl|rabbitmqadmin|curl|wget) (?:[\s\x00]|\Z) )

# A statement that sets the password of a database's user. The group is a login for that database.
setting_a_password: >-
  (?ix) \s* (?:alter|create) \s+ (?:user|role) \s+ (?:if\s+not\s+exists\s+)? [\w"'`@%.-]+ \s+ (?:[a-z_0-9]+\s+){0,6}?
  (?:password|by) \s+ '([^'\\]+)'

# What inline code has to mention for its URLs to count as contacted, and its file names as written.
network_code: 'urlopen\(|urlretrieve\(|\b(?:requests|httpx|axios)\.(?:get|post|put|patch|request)\(|\bfetch\(|\bhttps?\.(?:get|request)\(|Net::HTTP|LWP::|curl_init|Invoke-(?:WebRequest|RestMethod)'
writing_code: ', ?(?:mode ?= ?)?["''](?:[wax]|r\+|>)[bt+>]{0,2}["'']|\.write_(?:text|bytes)\(|(?:write|append)File|\b(?:unlink|remove|rmtree|rename|truncate|rm)(?:Sync)?\(|File\.(?:write|delete)|print[^;\n]{0,99}>'

unknown:
  operands: guess*
  options: {in_place: --in-place --inplace --write --fix, write: --output --out-file}

module: {operands: read write, flags: --compact --json-lines --no-ensure-ascii --no-indent --sort-keys --tab, options: {text: --indent}}

programs:
  python pypy ipython:
    {syntax: interpreter, modules: json.tool, operands: guess*, options: {code: -c, text: -W -X -m}}
  node nodejs bun deno tsx osascript lua Rscript julia:
    {syntax: interpreter, operands: guess*, options: {code: -e -p --eval --print}}
  perl ruby: {syntax: interpreter, operands: guess*, options: {code: -e -E, in_place: -i}}
  php: {syntax: interpreter, operands: guess*, options: {code: -r}}
  pwsh powershell: {syntax: interpreter, operands: guess*, options: {code: -c -Command}}
  source .: {syntax: source, operands: read text*}
  vi vim nvim nano emacs ed ex sponge: {operands: edit*, options: {text: -c}}
  less more bat: {operands: read*}
  sqlite: {operands: edit text*}
  mapfile readarray compgen complete: {options: {shell: -C, text: -n -O -s -u -d -c -F -W -A}}
  su runuser script sg: {options: {shell: -c --command}}
  watch: {syntax: eval, options: {text: -n --interval}}
  trap: {operands: shell text*}
  taskset chrt setarch faketime: {operands: text command}
  sshpass: {operands: command, options: {text: -p -P -d, read: -f}}
  sandbox-exec xvfb-run: {operands: command, options: {text: -f -p -n -D -s -e}}
  flock: {operands: name command, options: {shell: -c, text: -w -E}}
  chroot: {operands: name command}
  strace ltrace: {operands: command, options: {text: -e -s -p, write: -o}}
  ? "busybox toybox coproc unshare nsenter pkexec proxychains proxychains4 torsocks torify linux32 linux64 unbuffer chronic
    fakeroot eatmydata prlimit setpriv numactl systemd-run xcrun valgrind noglob nocorrect"
  : {operands: command}
  parallel: {syntax: xargs, operands: command, options: {text: -j, placeholder: -I}}
  gpg age: {operands: read*, options: {write: -o --output, text: -r --recipient}}
  7z 7za rar: {operands: text write read*, recursive: true}
  openssl:
    subcommands:
      s_client s_time ocsp: {reach: network, options: {host: -connect -proxy -host, url: -url}}
      "*": {options: {read: -in -inkey -key, write: -out -keyout}}
