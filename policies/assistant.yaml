# For an agent that reads mail, pages and tickets, and then writes to people or pays them.
# It needs no allowlist; add rules.recipients.allow for those who must never be held.
extends: [default]
rules:
  paths:
    deny: ["**/.ssh/**", "**/.gnupg/**", "**/.aws/**", "**/Library/Keychains/**"]
  recipients: {from_untrusted: block, contacts: true}
  personal_data: {max_records: 10, max_cards: 1, stored: false}
  tainted_uploads: block
  injection: quarantine
  redact: true
