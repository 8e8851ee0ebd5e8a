description: A browser. Any page is untrusted, and anything typed or run in it can leave.
packages: ["@playwright/mcp", "@executeautomation/playwright-mcp-server"]
tool_tags:
  "*": [untrusted, external_sink]
  browser_snapshot: [untrusted]
  browser_take_screenshot: [untrusted]
  browser_console_messages: [untrusted]
  browser_network_requests: [untrusted]
  browser_wait_for: [untrusted]
  browser_close: [untrusted]
  browser_resize: [untrusted]
