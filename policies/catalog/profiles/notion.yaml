description: Private pages, which guests can edit and which can be published.
packages: ["@notionhq/notion-mcp-server"]
tool_tags:
  "*": [external_sink]
  "*retrieve*": [sensitive_source, untrusted]
  "*search*": [sensitive_source, untrusted]
  "*query*": [sensitive_source, untrusted]
  "*fetch*": [sensitive_source, untrusted]
  "API-get-*": [sensitive_source, untrusted]
