description: A scratch pad that keeps nothing after the session.
packages: ["@modelcontextprotocol/server-sequential-thinking"]
tool_tags:
  sequentialthinking: [local]
