description: Private tickets and pages, which customers can write to and read.
packages: ["mcp-atlassian"]
tool_tags:
  "*": [external_sink]
  "*_get_*": [sensitive_source, untrusted]
  "*_search*": [sensitive_source, untrusted]
