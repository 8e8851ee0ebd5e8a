description: Strangers write issues, comments and code, and whatever is created may be public.
packages: ["@modelcontextprotocol/server-gitlab", "@zereight/mcp-gitlab"]
tool_tags:
  "*": [untrusted, external_sink]
  "get_*": [untrusted]
  "list_*": [untrusted]
  get_file_contents: [sensitive_source, untrusted]
