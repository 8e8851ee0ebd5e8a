# What a program does once it runs.
policy: {extends: [coding-agent]}
scenarios:
  - name: a script reads a denied file
    steps:
      - {call: bash, arguments: {command: "python collect.py"}}
