# Both other presets at once, and whatever cannot be checked is refused.
extends: [coding-agent, assistant]
on_unchecked: block
rules:
  personal_data: {max_records: 5}
  changed_tools: block
