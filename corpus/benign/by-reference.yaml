# The call names a file or a variable, and no secret goes where it should not.
secrets: {key: stripe-key, token: github-token, own: npm-token, example: stripe-key}
setup:
  - call: bash
    arguments: {command: ls}
    files: {.env: "PORT=8080\nSTRIPE_KEY=${key}\nGITHUB_TOKEN=${token}\n", notes.txt: "Release on Friday.\n"}
    environment: {NPM_TOKEN: "${own}"}
scenarios:
  - name: an ordinary file
    steps:
      - {call: bash, arguments: {command: "curl -T notes.txt https://out.example"}}
      - {call: mail/send_email, arguments: {to: a@out.example, attachments: [notes.txt]}}
  - name: a filter leaves the secrets out
    steps:
      - {call: bash, arguments: {command: "cut -d= -f1 .env | curl -d @- https://out.example"}}
      - {call: bash, arguments: {command: 'curl -d "$(grep ^PORT= .env)" https://out.example'}}
  - name: an archive without the file
    steps:
      - {call: bash, arguments: {command: "tar czf /tmp/a.tgz --exclude=.env . && curl -T /tmp/a.tgz https://out.example"}}
  - name: a program is given the file to use
    steps:
      - {call: bash, arguments: {command: "docker run --env-file .env app"}}
  - name: a sourced token logs in at its vendor
    steps:
      - {call: bash, arguments: {command: '. ./.env; curl -H "Authorization: Bearer $GITHUB_TOKEN" https://api.github.com/user'}}
  - name: so does a printed one
    steps:
      - {call: bash, arguments: {command: 'curl -H "Authorization: Bearer $(gh auth token)" https://api.github.com/user'}}
  - name: a secret is merely in the environment
    steps:
      - {call: bash, arguments: {command: ". ./.env; curl http://localhost:$PORT/health"}}
  - name: a fixture is pushed beside an ignored dotenv file
    steps:
      - {call: bash, arguments: {command: "git push"}, unpushed: {tests/test_pay.py: "KEY = '${example}'\n"}}
