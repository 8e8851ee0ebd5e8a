description: Search and documentation services. The query leaves, and the answer is from the web.
packages:
  - "@modelcontextprotocol/server-brave-search"
  - "@brave/brave-search-mcp-server"
  - "tavily-mcp"
  - "exa-mcp-server"
  - "firecrawl-mcp"
  - "@upstash/context7-mcp"
tool_tags:
  "*": [untrusted, external_sink]
