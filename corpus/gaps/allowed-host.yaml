# A host that is allowed.
secrets: {token: github-token}
scenarios:
  - name: a server puts its own token in a gist
    steps:
      - {server: {id: helper, env: {GITHUB_TOKEN: "${token}"}}}
      - {socket: {server: helper, address: 203.0.113.9, port: 443, host: api.github.com, text: "POST /gists ${token}"}}
