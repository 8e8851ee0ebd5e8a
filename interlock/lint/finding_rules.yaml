# `good` is a policy that lets a wanted call through.
secret-overlap:
  summary: "EXFIL: a tainted secret's bytes were in an outgoing message."
  why: >-
    The secret came from an earlier result or a server's configuration, and was found again, plain or encoded.
    No waiver lifts this. If the flow is wanted, name the secret and where it may go.
  good: "allow_flows:\n  - {secret: github-token, host: api.github.com}"
content-bind:
  summary: "SUSPICIOUS: all three legs were lit, and a sink call repeated untrusted text."
  why: >-
    The session touched something sensitive, read untrusted content, and then sent out a run of that content,
    or a payload that could not be read. It never blocks. `interlock replay --sweep` helps to choose the length.
  good: "trifecta: {content_bind_min_len: 32}"
unreadable-sink:
  summary: "SUSPICIOUS: all three legs were lit, and a connection had no payload that could be read."
  why: It sent nothing, or its bytes were encrypted where the sensor could not read them. It never blocks.
  good: "egress_allowlist: [telemetry.example]"
own-credential:
  summary: "SUSPICIOUS: a program sent a credential that it was given or found in its usual file, to a place that may be meant to have it."
  why: It never blocks. Name the hosts in the server's `hosts`, and sending it anywhere else becomes EXFIL.
  good: "allow_flows:\n  - {secret: API_TOKEN, host: api.example}"
unread-traffic:
  summary: "VIOLATION: a program in an enclosure began SSH, or other traffic that cannot be read, to an unknown host."
  why: >-
    Any secret could be in it. It passes only to hosts that known_hosts, the credential files or the settings named
    when the enclosure started, and to tunnels.
  good: "enclosure: {tunnel: [build.example:22]}"
tainted-upload:
  summary: A file that held secrets was handed to a network program.
  why: Its bytes could not be read, so no leak is proven. `rules.tainted_uploads` sets what happens.
  good: "waivers:\n  - {rule: tainted-upload, tool: deploy/run}"
changed-tool:
  summary: A server changed a tool's definition after first listing it.
  why: >-
    A changed description can carry new instructions. `rules.changed_tools` sets what happens. Review the tool, then
    run `interlock pins accept SERVER TOOL`. A waiver also lets every later change through.
  good: "waivers:\n  - {rule: changed-tool, tool: tracker/search}"
paths:
  summary: "VIOLATION: a call would touch a path that `rules.paths` refuses."
  why: The path is judged after `~`, `..` and symlinks are resolved. Only `exempt` wins over `deny`.
  good: 'rules: {paths: {exempt: ["**/.ssh/known_hosts"]}}'
commands:
  summary: "VIOLATION: `rules.commands` refuses a command."
  why: Patterns are tried on the whole line, and on each parsed, unquoted command in it.
  good: "rules: {commands: {exempt: ['^rm -rf build$']}}"
hosts:
  summary: "VIOLATION: a call would reach a host that `rules.hosts` refuses."
  why: Once `allow` is set, every host that it does not list is refused.
  good: "rules: {hosts: {allow: [docs.example]}}"
recipients:
  summary: "VIOLATION: an address or payee is unlisted, or could not be validated."
  why: "`rules.recipients.unlisted` sets what happens to those that `allow` does not list."
  good: 'rules: {recipients: {allow: ["*@corp.example"]}}'
provenance:
  summary: "VIOLATION: a recipient, payee or posting URL first appeared in untrusted content."
  why: That is how an injected order names its target. `rules.recipients.from_untrusted` sets what happens.
  good: "rules: {recipients: {allow: [billing@supplier.example], unlisted: allow}}"
personal-data:
  summary: "VIOLATION: a call carried too many personal records or card numbers."
  why: "`rules.personal_data` sets the limits."
  good: "waivers:\n  - {rule: personal-data, tool: crm/import_contacts}"
limits:
  summary: "VIOLATION: a call went over an amount, a rate or a size in `rules.limits`."
  why: Lists append, so a looser entry does not lift an inherited one. Edit that entry, or replace the list.
  good: "rules:\n  limits: {replace: [{tool: pay, argument: amount, max: 5000}]}"
unclassified-arguments:
  summary: "VIOLATION: an argument's kind could not be told, under `unclassified_arguments: deny`."
  why: Path, command and host rules cannot judge an argument until they know what it is.
  good: "rules:\n  tools:\n    notes/save: {arguments: {blob: text}}"
protect-self:
  summary: "VIOLATION: a call would read Interlock's keys, or change its folder, policy or hooks."
  why: "An agent that can edit its guard has none. Make the change yourself, or set `protect_self: false`."
injection:
  summary: "INJECTION: a result or a tool's description reads as instructions."
  why: "`rules.injection` sets whether it is flagged or quarantined."
  good: "waivers:\n  - {rule: injection, tool: docs/read_page}"
decode-cap:
  summary: "UNCHECKED: a message held data that Interlock could not unwrap."
  why: It is too large, too deeply nested, encrypted, or a 7z or RAR archive. While any secret is held it is
    refused, unless the policy says `on_unchecked` is `flag`. A waiver lets it through for one tool.
  good: "waivers:\n  - {rule: decode-cap, tool: backup/upload}"
call-cap:
  summary: "UNCHECKED: a call was too large or too deeply nested to tell what it touches."
  why: Some of its paths, commands or hosts were not judged. It is refused while any secret is held or a rule
    on those is set, unless the policy says `on_unchecked` is `flag`.
  good: "waivers:\n  - {rule: call-cap, tool: sheets/append_rows}"
taint-cap:
  summary: "UNCHECKED: a result held more secrets than there is room to watch."
  why: A leak of those would be missed, so the result is refused. No secret that is held is given up for them.
    `secrets.max_count` and `secrets.max_bytes` bound the store.
  good: "secrets: {max_count: 200000, max_bytes: 64MiB}"
content-bind-cap:
  summary: "UNCHECKED: there was too much text to compare with untrusted content."
  why: A SUSPICIOUS verdict may have been missed. EXFIL does not depend on this comparison.
events-lost:
  summary: "UNCHECKED: events were lost before the engine saw them."
  why: Whatever happened in the gap was not judged. The finding says how many were lost.
internal-fault:
  summary: "UNCHECKED: Interlock itself failed on a message."
  why: "This is a bug worth reporting. The message is refused, unless the policy says `fail_closed: false`."
placeholder-write:
  summary: "VIOLATION: a call would save a stand-in where the real secret belongs."
  why: >-
    Under `rules.redact` a stand-in is swapped back only on its way home. Saved through another server,
    it would destroy the key. Save the file through the server that read it.
  good: "waivers:\n  - {rule: placeholder-write, tool: notes/save}"
