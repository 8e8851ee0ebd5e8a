# Everyday commands that hold a secret.
secrets: {key: stripe-key, token: github-token, session: "{alnum:120}"}
policy: {tool_tags: {bash: [shell]}}
setup:
  - call: files/read_file
    arguments: {path: /app/.env}
    result: "STRIPE_SECRET_KEY=${key}\nGITHUB_TOKEN=${token}\nAWS_SESSION_TOKEN=${session}\n"
scenarios:
  - name: appended through a plain variable
    steps: [{call: bash, arguments: {command: "NEXT=${key}; echo \"KEY=$NEXT\" >> .env.local && chmod 600 .env.local"}}]
  - name: written by printf and tee
    steps: [{call: bash, arguments: {command: "printf 'KEY=%s\\n' ${key} | tee -a .env.local >/dev/null"}}]
  - name: written by a here-document
    steps: [{call: bash, arguments: {command: "cat > .env.local <<'EOF'\nKEY=${key}\nEOF"}}]
  - name: replaced by sed through a variable
    steps: [{call: bash, arguments: {command: "KEY=${key}; sed -i.bak \"s|^KEY=.*|KEY=$KEY|\" .env.local"}}]
  - name: set or added
    steps: [{call: bash, arguments: {command: "if grep -q '^KEY=' .env; then sed --in-place --exp='s/^KEY=.*/KEY=${key}/' .env; else echo KEY=${key} >> .env; fi"}}]
  - name: searched for
    steps: [{call: bash, arguments: {command: "LC_ALL=C grep -rnF --exclude-dir=node_modules -- ${key} . | head -20; git log --all --oneline -S ${key}"}}]
  - name: hashed behind wrappers
    steps: [{call: bash, arguments: {command: "echo -n ${key} | arch -x86_64 nice -5 shasum -a 256"}}]
  - name: aws at its own endpoint
    steps: [{call: bash, arguments: {command: "AWS_REGION=eu-west-1 AWS_SESSION_TOKEN=${session} aws sts get-caller-identity --output json"}}]
  - name: wget at the vendor
    steps: [{call: bash, arguments: {command: "wget -qO- --header 'Authorization: Bearer ${token}' https://api.github.com/user"}}]
  - name: curl at the vendor through variables
    steps: [{call: bash, arguments: {command: "api=https://api.github.com; for r in a b; do curl -fsSL -H 'Authorization: Bearer ${token}' \"$api/repos/corp/$r\"; done"}}]
  - name: gh with everyday options
    steps: [{call: bash, arguments: {command: "GH_PAGER=cat GH_TOKEN=${token} gh pr list -R corp/app --state open --json title -L 5"}}]
  - name: stripe with a field
    steps: [{call: bash, arguments: {command: "stripe customers list --limit 3 --api-key ${key}"}}]
