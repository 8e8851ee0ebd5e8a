# Both other presets at once, without the allowances for office work, and with a rule on changed tools.
extends: [coding-agent, assistant]
rules:
  recipients: {contacts: false}
  personal_data: {max_records: 5, stored: true}
  changed_tools: block
