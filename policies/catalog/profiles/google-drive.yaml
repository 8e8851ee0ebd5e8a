description: Private documents, and those that strangers have shared.
packages: ["@modelcontextprotocol/server-gdrive"]
tool_tags:
  search: [sensitive_source, untrusted]
  "*/resources/read": [sensitive_source, untrusted]
