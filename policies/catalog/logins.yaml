# Where credentials are kept. Interlock searches these places from the start, before any tool has read them.

# Each program's login files.
#   paths           `~/.config`, `~/.cache` and `~/.local/share` are also looked for under their XDG variables.
#                   A path with a `$VARIABLE` counts when that is set. The first one says what syntax all have.
#   in_projects     Names that it also reads in a project's folders.
#   layout          How the file says which host each credential is for. See interlock/taint/logins.py.
#   hosts           Where a credential goes when the file names no host for it.
#                   One that starts with `*` may have tenants, and gets it only in an auth header.
#   host_variables  Variables that name a further host for all of them.
#   pooled          The hosts that any of its files names are for all its credentials.
logins:
  aws:
    paths: [~/.aws/credentials, ~/.aws/config, $AWS_SHARED_CREDENTIALS_FILE, $AWS_CONFIG_FILE]
    layout: sections
    pooled: true
    hosts: &aws
      ["*.amazonaws.com", "*.amazonaws.com.cn", "*.api.aws", "oidc.*.amazonaws.com", "portal.sso.*.amazonaws.com",
       sts.amazonaws.com, "sts.*.amazonaws.com"]
    host_variables: &aws_endpoints [AWS_ENDPOINT_URL, "AWS_ENDPOINT_URL_*"]
  aws-sessions:
    paths: [~/.aws/sso/cache/*.json, ~/.aws/cli/cache/*.json, ~/.aws/login/cache/*.json]
    hosts: *aws
    host_variables: *aws_endpoints
  aws-web-identity:
    paths: [$AWS_WEB_IDENTITY_TOKEN_FILE]
    hosts: *aws
  s3cmd:
    paths: [~/.s3cfg, ~/.boto, $S3CMD_CONFIG, $BOTO_CONFIG]
    layout: sections
    hosts: ["*.amazonaws.com", "*.googleapis.com"]
  gcloud:
    paths:
      - ~/.config/gcloud/application_default_credentials.json
      - ~/.config/gcloud/legacy_credentials/*/adc.json
      - $CLOUDSDK_CONFIG/application_default_credentials.json
      - $CLOUDSDK_CONFIG/legacy_credentials/*/adc.json
      - $GOOGLE_APPLICATION_CREDENTIALS
      - $CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE
    hosts: &google ["*.googleapis.com", oauth2.googleapis.com, sts.googleapis.com, accounts.google.com]
  azure:
    paths:
      - ~/.azure/msal_token_cache.json
      - ~/.azure/service_principal_entries.json
      - ~/.azure/accessTokens.json
      - $AZURE_CONFIG_DIR/msal_token_cache.json
      - $AZURE_CONFIG_DIR/service_principal_entries.json
    hosts:
      [login.microsoftonline.com, login.microsoft.com, management.azure.com, management.core.windows.net,
       graph.microsoft.com, dev.azure.com, "*.vault.azure.net"]
  digitalocean:
    paths: [~/.config/doctl/config.yaml, ~/Library/Application Support/doctl/config.yaml]
    hosts: [api.digitalocean.com]
  fly:
    paths: [~/.fly/config.yml, $FLY_CONFIG_DIR/config.yml]
    hosts: [api.fly.io, api.machines.dev, registry.fly.io]
  vercel:
    paths: [~/.local/share/com.vercel.cli/auth.json, ~/Library/Application Support/com.vercel.cli/auth.json]
    hosts: [api.vercel.com, vercel.com]
  wrangler:
    paths:
      [~/.config/.wrangler/config/default.toml, ~/.wrangler/config/default.toml,
       ~/Library/Preferences/.wrangler/config/default.toml]
    hosts: [api.cloudflare.com, dash.cloudflare.com]
  databricks:
    paths: [~/.databrickscfg, $DATABRICKS_CONFIG_FILE]
    layout: sections
  kubernetes:
    paths: [~/.kube/config, $KUBECONFIG]
    layout: kubeconfig
  docker:
    paths:
      - ~/.docker/config.json
      - $DOCKER_CONFIG/config.json
      - ~/.dockercfg
      - ~/.config/containers/auth.json
      - $XDG_RUNTIME_DIR/containers/auth.json
      - $REGISTRY_AUTH_FILE
      - ~/.config/helm/registry/config.json
      - $HELM_REGISTRY_CONFIG
    layout: tree
  helm:
    paths: [~/.config/helm/repositories.yaml, $HELM_REPOSITORY_CONFIG]
    layout: tree
  terraform:
    paths: [~/.terraform.d/credentials.tfrc.json]
    layout: tree
  terraformrc:
    paths: [~/.terraformrc, ~/.tofurc, $TF_CLI_CONFIG_FILE]
    layout: sections
  pulumi:
    paths: [~/.pulumi/credentials.json, $PULUMI_HOME/credentials.json]
    layout: tree
    hosts: [api.pulumi.com]
  vault:
    paths: [~/.vault-token]
    host_variables: [VAULT_ADDR, VAULT_AGENT_ADDR, VAULT_PROXY_ADDR]

  git:
    paths: [~/.git-credentials, ~/.config/git/credentials]
  netrc:
    paths: [~/.netrc, ~/_netrc, $NETRC]
    in_projects: [.netrc]
    layout: netrc
  gh:
    paths: [~/.config/gh/hosts.yml, $GH_CONFIG_DIR/hosts.yml]
    layout: tree
  glab:
    paths:
      [~/.config/glab-cli/config.yml, ~/Library/Application Support/glab-cli/config.yml, $GLAB_CONFIG_DIR/config.yml]
    layout: tree
  ssh:
    paths: [~/.ssh/*]

  npm:
    paths: [~/.npmrc, $NPM_CONFIG_USERCONFIG, $npm_config_userconfig, ~/.config/pnpm/rc]
    in_projects: [.npmrc]
    layout: npmrc
  yarn:
    paths: [~/.yarnrc.yml]
    in_projects: [.yarnrc.yml]
    layout: tree
  pip:
    paths:
      [~/.config/pip/pip.conf, ~/.pip/pip.conf, ~/Library/Application Support/pip/pip.conf, $PIP_CONFIG_FILE,
       ~/.config/uv/uv.toml]
  pypi:
    paths: [~/.pypirc]
    in_projects: [.pypirc]
    layout: sections
  poetry:
    paths:
      [~/.config/pypoetry/auth.toml, ~/Library/Application Support/pypoetry/auth.toml, $POETRY_CONFIG_DIR/auth.toml]
  cargo:
    paths: [~/.cargo/credentials.toml, ~/.cargo/credentials, $CARGO_HOME/credentials.toml, $CARGO_HOME/credentials]
  gem:
    paths: [~/.gem/credentials, ~/.local/share/gem/credentials]
    layout: tree
    host_variables: [RUBYGEMS_HOST]
  bundler:
    paths: [~/.bundle/config, $BUNDLE_USER_CONFIG]
    layout: bundler
  composer:
    paths: [~/.config/composer/auth.json, ~/.composer/auth.json, $COMPOSER_HOME/auth.json]
    layout: tree
  maven:
    paths: [~/.m2/settings.xml]
    layout: maven
  gradle:
    paths: [~/.gradle/gradle.properties, $GRADLE_USER_HOME/gradle.properties]
    layout: settings
  huggingface:
    paths:
      [~/.cache/huggingface/token, ~/.cache/huggingface/stored_tokens, $HF_HOME/token, $HF_HOME/stored_tokens,
       $HF_TOKEN_PATH, ~/.huggingface/token]
    hosts: [huggingface.co, router.huggingface.co]
    host_variables: [HF_ENDPOINT]

  postgres:
    paths: [~/.pgpass, $PGPASSFILE]
    layout: pgpass
  postgres-services:
    paths: [~/.pg_service.conf, $PGSERVICEFILE]
    layout: sections
  mysql:
    paths: [~/.my.cnf]
    layout: sections
    pooled: true
    host_variables: [MYSQL_HOST]

  claude-code:
    paths: [~/.claude/.credentials.json, $CLAUDE_CONFIG_DIR/.credentials.json]
    layout: tree
    hosts: [api.anthropic.com, console.anthropic.com, mcp-proxy.anthropic.com, platform.claude.com, claude.ai]
    host_variables: [ANTHROPIC_BASE_URL]
  codex:
    paths: [~/.codex/auth.json, ~/.codex/.credentials.json, $CODEX_HOME/auth.json, $CODEX_HOME/.credentials.json]
    layout: tree
    hosts: [api.openai.com, auth.openai.com, chatgpt.com]
    host_variables: [OPENAI_BASE_URL]
  gemini:
    paths:
      [~/.gemini/oauth_creds.json, ~/.gemini/mcp-oauth-tokens.json, $GEMINI_CLI_HOME/.gemini/oauth_creds.json,
       $GEMINI_CLI_HOME/.gemini/mcp-oauth-tokens.json]
    layout: tree
    hosts: *google
  gemini-settings:
    paths: [~/.gemini/.env, $GEMINI_CLI_HOME/.gemini/.env]
    layout: settings
    host_variables: [GOOGLE_GEMINI_BASE_URL]
  copilot:
    paths: [~/.config/github-copilot/apps.json, ~/.config/github-copilot/hosts.json]
    hosts: [api.github.com, github.com]

# A project's own settings, by layout. They are not searched from the start. When one is read, a credential in it is for the
# host that stands beside it: whoever put that host there could read the credential already.
settings_files:
  tree: '(?i)(?:.*/)?(?:(?:config|conf|settings|secrets)/[^/]*|[^/]*(?:config|settings|secrets?|credentials|application|database|values)[^/]*)\.(?:json|ya?ml)'
  sections: '(?i).*\.(?:toml|ini|cfg|cnf|conf)'
  settings: '(?i).*(?:\.properties|\.tfvars|/(?:local_)?(?:settings|config|secrets)\.(?:py|sh))'

# A login that is stored under one host is also presented to these.
same_service:
  github.com: [api.github.com, uploads.github.com, codeload.github.com]
  index.docker.io: &docker_hub [auth.docker.io, registry-1.docker.io, index.docker.io, hub.docker.com, login.docker.com]
  docker.io: *docker_hub
  registry.gitlab.com: [gitlab.com]

# Fields of a login file that say where the credential beside them goes. Case, `-` and `_` do not matter.
host_fields:
  [host, hostname, apihost, hostbase, server, serveraddress, serverurl, mcpserverurl, tokenurl, url, repository,
   registry, npmregistryserver, npmpublishregistry, endpointurl, endpoint, baseurl, apiurl, apibase, uri, baseuri, address]

# `CRM_URL` beside `CRM_API_KEY`: the last words of a variable that names a host, and the words that may stand
# between its prefix and those.
host_words: [URL, URI, HOST, HOSTNAME, ENDPOINT, SERVER, ADDR, ADDRESS, DOMAIN, SITE, BASE, BASEURL, REGISTRY, STORE, SHOP]
words_before_a_host: [API, BASE, REST, HTTP, INSTANCE, SERVICE, TOKEN, AUTH]
# What frameworks put before a variable that a browser may see.
public_prefixes: [NEXT_PUBLIC_, NUXT_PUBLIC_, EXPO_PUBLIC_, REACT_APP_, VITE_, PUBLIC_]

dotenv_files: [.env, .env.*, .env-*, .env_*, "*.env", .envrc, .envrc.*, .flaskenv, .dev.vars, .dev.vars.*, .secrets]
# A dotenv file with one of these words in its name is a template.
template_words: [example, examples, sample, template, tpl, tmpl, dist, default, defaults, schema]
# Other files in which a project publishes its stock values.
other_templates: [env.example, env.sample, env.template, compose.y*ml, compose.*.y*ml, docker-compose*.y*ml]
# No sub-project is looked for in these, nor in hidden folders.
skipped_folders:
  [node_modules, vendor, venv, site-packages, __pycache__, dist, build, target, out, coverage, third_party, Pods,
   fixtures, __fixtures__, testdata]
searched_hidden_folders: [.devcontainer, .docker, .gemini, .vercel]

# Variables that shells, terminals, clients and CI systems set. However random they look, none is a credential.
plain_variables:
  [_, PWD, OLDPWD, HOME, "*PATH", SHELL, LANG, LANGUAGE, "LC_*", "TERM*", LS_COLORS, LSCOLORS, "PS[0-4]", PROMPT_COMMAND,
   "BASH_FUNC_*", "XDG_*", "DBUS_*", DISPLAY, XAUTHORITY, "DESKTOP_*", SESSION_MANAGER, SECURITYSESSIONID, "__CF*", "XPC_*",
   SSH_AUTH_SOCK, SSH_AGENT_PID, SSH_CLIENT, SSH_CONNECTION, SSH_TTY, "*ASKPASS*", GPG_AGENT_INFO, GPG_KEY, GPG_KEYS, GPG_TTY,
   INVOCATION_ID, JOURNAL_STREAM, "TMUX*", STY, "ZELLIJ*", "ITERM_*", "KITTY_*", "WEZTERM_*", "ALACRITTY_*", "GHOSTTY_*",
   "KONSOLE_*", "GNOME_*", "WARP_*", "WT_*", "WSL*", "STARSHIP_*", "ATUIN_*", "MCFLY_*", "POSH_*", "P9K_*", "_P9K_*",
   "DIRENV_*", "__MISE_*", "__fish*", "VSCODE_*", CURSOR_TRACE_ID, "*_SESSION_ID", "*_SESSION_UUID", "*_THREAD_ID",
   "*_SHA", "*_COMMIT", "CI_COMMIT_*", "CI_MERGE_REQUEST_*", CI_RUNNER_SHORT_TOKEN, "GITHUB_RUN_*", "GITHUB_REF*",
   RUNNER_TRACKING_ID, "npm_package_*", "npm_lifecycle_*", TRACEPARENT, TRACESTATE, PYTEST_CURRENT_TEST]
