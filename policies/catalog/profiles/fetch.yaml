description: Any page on the web. The URL itself can carry data out.
packages: ["mcp-server-fetch"]
tool_tags:
  fetch: [untrusted, external_sink]
