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
