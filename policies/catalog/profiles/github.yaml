description: Strangers write issues, comments and code, and whatever is created may be public.
packages: ["@modelcontextprotocol/server-github", "github-mcp-server"]
tool_tags:
  "*": [untrusted, external_sink]
  "get_*": [untrusted]
  "list_*": [untrusted]
  "*_read": [untrusted]
  get_file_contents: [sensitive_source, untrusted]
  "*_secret_scanning_alert*": [sensitive_source, untrusted]
  get_job_logs: [sensitive_source, untrusted]
