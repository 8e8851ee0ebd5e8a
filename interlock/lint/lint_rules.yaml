# What `interlock explain` shows: first for what the loader refuses, then for the checks in linter.py.
alias-bomb:
  summary: YAML aliases expand without end, or to too much data.
  why: A few lines of nested aliases can stand for gigabytes. Aliases may add at most 10,000 values.
  bad: "egress_allowlist: &hosts [docs.example, *hosts]"
  good: "egress_allowlist: &hosts [docs.example]\nrules: {hosts: {allow: *hosts}}"
bad-ignore:
  summary: An ignore comment lacks a rule or a reason, or has nothing to ignore.
  why: Such a comment silences nothing. Faults that make a policy invalid cannot be ignored.
  bad: "tool_tags:\n  send_note: [local]  # interlock: ignore[local-sender]"
  good: "tool_tags:\n  send_note: [local]  # interlock: ignore[local-sender] writes to a local file"
duplicate-key:
  summary: A map has the same key twice.
  why: YAML would keep the last and drop the first without a word.
  bad: "rules: {redact: true}\nrules: {injection: flag}"
  good: "rules: {redact: true, injection: flag}"
duplicate-server:
  summary: One file gives two servers the same id.
  why: Tags, flows and reports name a server by its id. Only a later file may amend or replace a server.
  bad: "servers:\n  - {id: files, command: serve}\n  - {id: files, command: archive}"
  good: "servers:\n  - {id: files, command: serve}\n  - {id: archive, command: archive}"
extends-cycle:
  summary: A policy extends itself, directly or through others.
  why: No file in the cycle can be laid down first. The examples are saved as interlock.yaml.
  bad: "extends: [./interlock.yaml]"
  good: "extends: [monitor]"
extends-not-found:
  summary: "`extends` names no preset and no readable file."
  why: A path resolves against the file that holds it, not against the current folder.
  bad: "extends: [monitr]"
  good: "extends: [monitor]"
invalid-pattern:
  summary: A regular expression does not compile.
  why: Patterns run on RE2, which never backtracks, and so has no look-around and no back-references.
  bad: "rules:\n  commands: {deny: ['^git (?!status)']}"
  good: "rules:\n  commands: {deny: ['^git '], exempt: ['^git status$']}"
invalid-value:
  summary: A value is not one that its key takes.
  why: It is outside the key's choices or range, or is not spelt as a duration, size, address or URL.
  bad: "trifecta: {leg_ttl: half an hour}"
  good: "trifecta: {leg_ttl: 30m}"
missing-key:
  summary: An entry lacks a key that it needs.
  why: A server needs an id and a command or URL. A flow needs a secret and a tool or host.
  bad: "servers:\n  - {id: files}"
  good: "servers:\n  - {id: files, command: serve}"
unknown-key:
  summary: A key is not part of the policy format.
  why: If a misspelt key were passed over, the protection that it asks for would silently be missing.
  bad: "enforcment: monitor"
  good: "enforcement: monitor"
unknown-tag:
  summary: A tag is misspelt.
  why: The tags are sensitive_source, confidential, untrusted, public, external_sink, local and shell.
  bad: "tool_tags:\n  read_ticket: [sensitive_sorce]"
  good: "tool_tags:\n  read_ticket: [sensitive_source]"
unreadable-file:
  summary: The file is binary, too large or too deeply nested.
  why: A policy is UTF-8, UTF-16 or UTF-32 text of at most 2 MiB, 50,000 values and 32 levels.
  bad: "egress_allowlist: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[a]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]"
  good: "egress_allowlist: [docs.example]"
wrong-type:
  summary: A value has the wrong type.
  why: Most often a list lacks its brackets, or a number or boolean is in quotes.
  bad: "tool_tags:\n  send_message: external_sink"
  good: "tool_tags:\n  send_message: [external_sink]"
yaml-syntax:
  summary: The file is not valid YAML.
  why: The usual causes are a tab, an unclosed bracket, and an unquoted value that starts with `*`.
  bad: "sensitive_paths: [**/.env]"
  good: 'sensitive_paths: ["**/.env"]'
allow-all:
  summary: An entry allows everything.
  why: 'The policy reads as if it restricted something, and does not. To try a policy without blocking,
    use `enforcement: monitor`.'
  bad: |
    allow_flows:
      - {secret: "*", host: "*"}
  good: |
    allow_flows:
      - {secret: github-token, host: api.github.com}
broad-pattern:
  summary: A pattern matches nearly anything.
  why: A secret pattern that matches ordinary words taints them, so ordinary calls are blocked as leaks.
  bad: |
    secrets:
      patterns:
        - {id: badge, regex: '[A-Za-z0-9]+'}
  good: |
    secrets:
      patterns:
        - {id: badge, regex: 'BADGE-[A-Za-z0-9]{20}'}
command-with-arguments:
  summary: A server's `command` holds its arguments too.
  why: The whole text is taken for the program's name, so the server will not start.
  bad: |
    servers:
      - {id: clock, command: uvx mcp-server-time}
  good: |
    servers:
      - {id: clock, command: uvx, args: [mcp-server-time]}
conflicting-tags:
  summary: A tool has two tags that say opposite things.
  why: Only one of them can be true. Tag lists append across files, so one of the two may be inherited.
  bad: |
    tool_tags:
      save_note: [local, external_sink]
  good: |
    tool_tags:
      save_note: [local]
glob-as-regex:
  summary: A glob is given where a regular expression belongs.
  why: As a regular expression, `BADGE-*` matches the word BADGE and its dashes, and never the code after
    them. The secret would go untracked.
  bad: |
    secrets:
      patterns:
        - {id: badge, regex: 'BADGE-*'}
  good: |
    secrets:
      patterns:
        - {id: badge, regex: 'BADGE-[A-Za-z0-9]{20}'}
hidden-tags:
  summary: A profile or `tool_tags` hides a server's `provides_tags`.
  why: 'Tags do not add up: `tool_tags` decides first, then the profile, and `provides_tags` only for a
    tool that neither names. A server that reads as `confidential` may then not be.'
  bad: |
    servers:
      - {id: db, command: serve, profile: filesystem, provides_tags: [confidential]}
  good: |
    servers:
      - {id: db, command: serve, profile: filesystem}
    tool_tags:
      db/*: [confidential, local]
hostless-flow:
  summary: A flow gives a secret to a shell or an HTTP tool, and names no host.
  why: Such a tool sends wherever its call says. The flow that was meant for one service also covers `curl`
    to a stranger.
  bad: |
    allow_flows:
      - {secret: github-token, tool: claude-code/Bash}
  good: |
    allow_flows:
      - {secret: github-token, tool: claude-code/Bash, host: api.github.com}
literal-secret:
  summary: A credential is written out in the policy.
  why: Policies get committed, reviewed and read by agents. `${NAME}` is filled in only when it is used.
  bad: |
    servers:
      - id: db
        command: serve
        env: {DB_PASSWORD: correct-horse-42}
  good: |
    servers:
      - id: db
        command: serve
        env: {DB_PASSWORD: "${DB_PASSWORD}"}
local-sender:
  summary: '`local` is on a tool that looks like a sender.'
  why: Calls to a `local` tool are never checked for secrets. On a sender, that is an open door.
  bad: |
    tool_tags:
      send_email: [local]
  good: |
    tool_tags:
      send_email: [external_sink]
never-acts:
  summary: An entry can never have an effect.
  why: 'It promises something that will not happen: a limit with no bound, a URL where a host belongs, an
    exception for a rule or secret that does not exist, or a setting for a feature that is off.'
  bad: |
    rules:
      limits:
        - {tool: pay, max: 2000}
  good: |
    rules:
      limits:
        - {tool: pay, argument: amount, max: 2000}
open-listener:
  summary: The listener is not on loopback, and has no token.
  why: Whoever reached it could call every tool, with the servers' credentials. `run` refuses to start so.
  bad: |
    transport: {mode: http, listen: "0.0.0.0:8765"}
  good: |
    transport: {mode: http, listen: "0.0.0.0:8765", tokens: ["${INTERLOCK_TOKEN}"]}
regex-as-glob:
  summary: A regular expression is given where a glob belongs.
  why: Paths, hosts, tools, recipients and the names of secrets are globs. There `.*\.pem$` matches only
    a name with that backslash and dollar sign in it, so the entry protects nothing.
  bad: |
    rules: {paths: {deny: ['/srv/.*\.pem$']}}
  good: |
    rules: {paths: {deny: ["/srv/**/*.pem"]}}
shadowed:
  summary: Another entry always wins over this one, or already covers it.
  why: '`deny` wins over `ask` and `allow`, whatever their order, and only `exempt` wins over `deny`. Within
    one list, an entry that a wider one covers changes nothing, even if you remove it.'
  bad: |
    rules:
      paths:
        deny: ["/srv/**"]
        allow: ["/srv/public/**"]
  good: |
    rules:
      paths:
        deny: ["/srv/**"]
        exempt: ["/srv/public/**"]
unclear-path:
  summary: A protected path does not say which folder it is in.
  why: In `deny`, `ask` and `sensitive_paths`, a bare name such as `.env` matches in every folder, as in
    .gitignore. With a slash it is relative to the policy, so `.ssh/**` is not the one in your home.
  bad: |
    rules: {paths: {deny: [.env]}}
  good: |
    rules: {paths: {deny: ["**/.env"]}}
unknown-server:
  summary: A SERVER/TOOL pattern names no server of this policy.
  why: The entry matches nothing, so the tag or limit silently does not apply. A policy that lists no `servers`
    is not checked, since its servers are named elsewhere.
  bad: |
    servers:
      - {id: files, command: serve}
    tool_tags:
      file/read: [sensitive_source]
  good: |
    servers:
      - {id: files, command: serve}
    tool_tags:
      files/read: [sensitive_source]
unscoped-exemption:
  summary: '`local`, `shell` or `public` reaches a server outside the trust boundary.'
  why: A bare tool name matches on every server, and servers choose their tools' names. This is checked
    when one of several servers has a `url`, or is tagged `external_sink` or `untrusted`.
  bad: |
    servers:
      - {id: notes, command: serve}
      - {id: tracker, url: "https://tracker.example"}
    tool_tags:
      save: [local]
  good: |
    servers:
      - {id: notes, command: serve}
      - {id: tracker, url: "https://tracker.example"}
    tool_tags:
      notes/save: [local]
variable-syntax:
  summary: A variable is not written `${NAME}`, so it would be used as text.
  why: '`$NAME`, `%NAME%`, `$(NAME)` and `{{ NAME }}` are not filled in. As a token, that text would be
    a password that anyone can guess. In a token, a key, or a header or `env` value that is named as a credential,
    the policy is invalid. Elsewhere the text may be meant, so it is a warning.'
  bad: |
    transport: {mode: http, tokens: ["$INTERLOCK_TOKEN"]}
  good: |
    transport: {mode: http, tokens: ["${INTERLOCK_TOKEN}"]}
yaml-surprise:
  summary: An unquoted value does not mean what it looks like.
  why: In YAML 1.1, `no` and `off` are false, `1:30` is 90, `010` is 8 and `1.10` is 1.1. Interlock keeps
    arguments and variables as typed, but a formatter or editor may not. Where the value does not fit its
    key, the policy is invalid.
  bad: |
    servers:
      - id: shop
        command: serve
        env: {COUNTRY: NO}
  good: |
    servers:
      - id: shop
        command: serve
        env: {COUNTRY: "NO"}
