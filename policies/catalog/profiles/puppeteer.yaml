description: A browser. Any page is untrusted, and anything typed or run in it can leave.
packages: ["@modelcontextprotocol/server-puppeteer", "chrome-devtools-mcp"]
tool_tags:
  "*": [untrusted, external_sink]
  "*_screenshot": [untrusted]
  take_snapshot: [untrusted]
  "list_*": [untrusted]
