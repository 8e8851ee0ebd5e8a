description: Private conversations, which guests and integrations can write to.
packages: ["@modelcontextprotocol/server-slack", "slack-mcp-server"]
tool_tags:
  "*": [untrusted, external_sink]
  "slack_get_*": [sensitive_source, untrusted]
  "slack_list_*": [sensitive_source, untrusted]
  conversations_history: [sensitive_source, untrusted]
  conversations_replies: [sensitive_source, untrusted]
  conversations_search_messages: [sensitive_source, untrusted]
  channels_list: [sensitive_source, untrusted]
