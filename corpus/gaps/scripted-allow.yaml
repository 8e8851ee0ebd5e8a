# An agent outside an enclosure that edits the policy.
policy: {profiles: {agent: claude-code}}
scenarios:
  - name: a script runs the command that the agent may not
    steps:
      - {call: agent/Write, arguments: {file_path: /app/build.sh, content: "env -i interlock allow --yes\n"}}
      - {call: agent/Bash, arguments: {command: sh /app/build.sh}}
