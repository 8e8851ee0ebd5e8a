# Both other presets at once, with limits on personal data and changed tools.
extends: [coding-agent, assistant]
rules:
  personal_data: {max_records: 5}
  changed_tools: block
