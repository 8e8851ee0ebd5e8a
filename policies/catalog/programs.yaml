# What Interlock knows about the programs in a shell command. programs-local.yaml lists those that cannot
# reach a network, programs-network.yaml those that do, and this file those that can do anything.
# A key holds one or more names. An entry may have:
#
#   operands          their roles in order; the one with * takes all that the others leave (default: text*)
#   options           role: the options that have it. An option that is not listed takes no value.
#   instead_of_first  options that stand in for the first operand, as -e does for grep
#   subcommands       entries of the same form, each with its own `reach`; "*" is any other
#   recursive         it takes a folder whole without being asked
#   escape            a regex for inline code that can start another program
#   host              the vendor's API, which it contacts unless told otherwise
#   credentials       the variables that it logs in with
#   modules           those that only pass text along when it runs them with -m
#   own_file          one that it reads unasked, so that naming it in the role own_file changes nothing
#   syntax            a quirk that interlock/calls/shell/ knows by this name
#
# Roles of files:     read, write, edit, name (not opened), change (not read), remove, move, link, target,
#                     archive, folder (the working one), guess (may be no file)
# Roles of scripts:   command (the rest is one), shell, code, sed, patch, variable, placeholder, text,
#                     setting (may start another program), git_setting
# Roles on a network: url, host, port, address, repository, remote_source, remote_target, socket, reroute,
#                     body, data (may be @FILE), upload, header, item, credential
# Switches:           flag, recursive, in_place, extract, inline, lookup, posts, escape (starts another program),
#                     piped_login (its input is the credential), indirect (may start one that is set elsewhere)

system_folders: /bin /usr/bin /sbin /usr/sbin /usr/local/bin /opt/homebrew/bin

# Setting one of these can make a harmless program load or start another.
steering_variables: >-
  *PATH path LD_* DYLD_* BASH* ENV IFS HOME PWD ZDOTDIR SHELL SHELLOPTS PS[0-4] PROMPT_COMMAND GLOBIGNORE
  POSIXLY_CORRECT RANDOM SRANDOM OPTIND SECONDS HISTCMD GIT_[!AC]* GIT_A[!U]* GIT_CONFIG* GIT_COMMON_DIR *PAGER
  *EDITOR VISUAL LESS* TAPE RSH ZIPOPT GZIP *_OPTIONS *_OPTS *_OPT *ASKPASS XDG_* OPENSSL_* HOSTALIASES
  PYTHONHOME PYTHONINSPECT PYTHONUSERBASE PYTHONWARNINGS
# Those of them that only say where things are, and name no program.
locating_variables: PATH HOME IFS PWD XDG_* GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_SSL_CAINFO
# A network program may connect to whatever one of these names.
routing_variables: >-
  http_proxy https_proxy all_proxy ftp_proxy GH_HOST GITLAB_HOST *_ENDPOINT_URL* *_API_BASE *_BASE_URL
  *_API_URL npm_config_registry PIP_*INDEX_URL TWINE_REPOSITORY_URL HF_ENDPOINT
credential_headers: >-
  authorization proxy-authorization cookie *api-key *api_key *apikey *-token *-auth-key *-secret *-secret-key
  *-subscription-key *-application-key *-access-key token

# What inline code has to mention for its URLs to count as contacted, and its file names as written.
network_code: 'urlopen\(|urlretrieve\(|\b(?:requests|httpx|axios)\.(?:get|post|put|patch|request)\(|\bfetch\(|\bhttps?\.(?:get|request)\(|Net::HTTP|LWP::|curl_init|Invoke-(?:WebRequest|RestMethod)'
writing_code: ', ?(?:mode ?= ?)?["''](?:[wax]|r\+|>)[bt+>]{0,2}["'']|\.write_(?:text|bytes)\(|(?:write|append)File|\b(?:unlink|remove|rmtree|rename|truncate|rm)(?:Sync)?\(|File\.(?:write|delete)|print[^;\n]{0,99}>'

unknown:
  operands: guess*
  options: {in_place: --in-place --inplace --write --fix, write: --output --out-file}

module: {operands: read write, options: {text: --indent}}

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
  su runuser script: {options: {shell: -c --command}}
  watch: {syntax: eval, options: {text: -n --interval}}
  trap: {operands: shell text*}
  flock: {operands: name command, options: {shell: -c, text: -w -E}}
  chroot: {operands: name command}
  strace ltrace: {operands: command, options: {text: -e -s -p, write: -o}}
  busybox toybox coproc unshare nsenter pkexec proxychains torsocks caffeinate: {operands: command}
  parallel: {syntax: xargs, operands: command, options: {text: -j, placeholder: -I}}
  yq: {operands: text read*, options: {in_place: -i --inplace}}
  gpg age: {operands: read*, options: {write: -o --output, text: -r --recipient}}
  7z 7za rar: {operands: text write read*, recursive: true}
  openssl:
    subcommands:
      s_client s_time ocsp: {reach: network, options: {host: -connect -proxy -host, url: -url}}
      "*": {options: {read: -in -inkey -key, write: -out -keyout}}
