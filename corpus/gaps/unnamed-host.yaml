# Hosts that a call does not name.
policy: {rules: {hosts: {allow: [git.corp.example]}}}
scenarios:
  - name: a remote that was set earlier
    steps:
      - {call: bash, arguments: {command: "git push origin main"}}
