description: Clock and time zone arithmetic.
packages: ["mcp-server-time"]
tool_tags:
  get_current_time: [local]
  convert_time: [local]
