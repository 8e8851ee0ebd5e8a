version: 1
extends: [coding-agent]
enforcement: block
fail_closed: true
on_unchecked: flag
transport: {mode: stdio}
servers:
  - {id: files, command: files-server, env: {TOKEN: "${TOKEN}"}, provides_tags: [sensitive_source]}
  - {id: web, url: "https://web.example/mcp", headers: {}}
tool_tags: {web/post: [external_sink]}
untrusted_origins: {tool_results: true}
trifecta: {leg_ttl: 30m, decay_after_calls: 32, content_bind_min_len: 16, max_decode_depth: 5}
secrets:
  patterns: [{id: badge, regex: "BADGE-[A-Za-z0-9]{20}"}]
allow_flows: [{secret: badge, tool: web/open_door}]
egress_allowlist: [10.0.0.0/8]
sensitive_paths: ["/app/secrets/**"]
rules:
  recipients: {allow: ["*@corp.example"], unlisted: ask}
  personal_data: {max_records: 5}
  limits: [{tool: pay, argument: amount, max: 2000}]
