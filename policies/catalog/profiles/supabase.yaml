description: Private rows that an application's users both write and read, so SQL is a source and a sink.
packages: ["@supabase/mcp-server-supabase"]
tool_tags:
  "*": [external_sink]
  "get_*": [sensitive_source, untrusted]
  "list_*": [sensitive_source, untrusted]
  execute_sql: [sensitive_source, untrusted, external_sink]
  search_docs: [untrusted, external_sink]
