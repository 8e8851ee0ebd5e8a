description: Private rows in a local file, which another program may publish.
packages: ["mcp-server-sqlite"]
tool_tags:
  read_query: [sensitive_source, untrusted]
  list_tables: [sensitive_source, untrusted]
  describe_table: [sensitive_source, untrusted]
  write_query: [external_sink]
  create_table: [external_sink]
  append_insight: [external_sink]
