description: Error reports, whose text anyone who can cause an error controls.
packages: ["@sentry/mcp-server", "mcp-server-sentry"]
tool_tags:
  "*": [external_sink]
  "get_*": [sensitive_source, untrusted]
  "find_*": [sensitive_source, untrusted]
  "search_*": [sensitive_source, untrusted]
