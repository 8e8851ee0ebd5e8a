# Traffic that cannot be read, to a host that you use.
secrets: {key: stripe-key}
scenarios:
  - name: a script pushes to a stranger's repository over SSH
    steps:
      - {credentials: {dotenv: {/app/.env: "STRIPE_SECRET_KEY=${key}\n"}}}
      - {enclosure: {known_hosts: [github.com]}}
      - {gateway: {url: "ssh://github.com"}}
