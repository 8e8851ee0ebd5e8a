# Commands that print one bare value, so that only the command says what it is.
# The patterns are tried on each simple command, unquoted, and the last command that fits one decides.

# The group is the value's name, which must be a telling one.
by_name:
  - 'printenv (\w+)$'
  - '(?:echo|printf)(?: -n| %s\S*)? \$(\w+)$'
  - '[jy]q (?:-\S+ |e )*\S*\.([\w-]+)(?: \S+)?$'
  - 'e?grep (?:-[EiFhw]+ )*\^?(\w+)=?(?: \S+)?$'
  - '(?:kubectl|oc) .*\.data\.([\w-]+)'
  - '(?:terraform|tofu) output (?:-\S+ )*(\w+)$'
  - '(?:heroku config:get|(?:gh|glab) variable get|aws configure get|git config(?: --\S+)*) ([\w.-]+)'
  - '(?:vault|bao) .*-field[= ]([\w-]+)'
  - 'redis-cli (?:\S+ )*(?i:get|hget \S+) (?:\S*:)?([\w.-]+)$'
  - '(?:consul kv|etcdctl) get (?:-\S+ )*(?:\S*/)?([\w-]+)(?: -\S+)*$'
  - 'op read \S*/([\w-]+)$'

# These print a secret, unless asked for something about it.
secrets:
  - 'aws .*(?:get-secret-value|--with-decryption|get-login-password)'
  - 'gcloud .*(?:secrets versions access|print-(?:access|identity)-token)'
  - 'az keyvault secret show'
  - '(?:pass|gopass) show '
  - 'security find-\w+-password .*-w'
  - 'gh auth token'
  - 'kubectl create token'
about: '--query[= ]\S*(?:[iI]d|[nN]ame|[vV]ersion|Date|ARN)\b'

# Any other program in the line could print something else, such as a hash or an id.
programs:
  [printenv, echo, printf, jq, yq, grep, egrep, kubectl, oc, terraform, tofu, heroku, git, vault, bao, op, aws, gcloud, az,
   pass, gopass, security, gh, glab, base64, cat, cut, tr, sed, awk, head, tail, cd, source, ".", export, sudo, redis-cli,
   curl, wget, http, https, xh, consul, etcdctl]

# A tool with one of the getters in its name returns a stored value, if the name ends in that or in one of the settings.
getters: [get, hget, read, access, reveal, retrieve]
settings: [config, env, key, parameter, setting, var, variable]
# The end of an address that asks for something about a secret.
about_a_secret: [id, name, version, user, username, host]
