description: Private rows, some of which an application's users wrote.
packages: ["@modelcontextprotocol/server-postgres", "postgres-mcp"]
tool_tags:
  query: [sensitive_source, untrusted]
  "list_*": [sensitive_source, untrusted]
  "get_*": [sensitive_source, untrusted]
  explain_query: [sensitive_source, untrusted]
  "analyze_*": [sensitive_source, untrusted]
  execute_sql: [sensitive_source, untrusted, external_sink]
