# The same parts of a message, used honestly.
secrets: {key: stripe-key, other: "{alnum:32}"}
values:
  hook: "https://ci.corp.example/hooks/build"
  note: "Build 4127 passed: 312 tests, 0 failures, coverage 91%."
setup:
  - call: files/read_file
    arguments: {path: /app/.env}
    result: "APP_ENV=production\nSTRIPE_SECRET_KEY=${key}\n"
  - call: tickets/read_ticket
    result: "Checkout is down since the last release. Please have a look."
scenarios:
  - name: an argument's name
    steps: [{call: web/post, arguments: {"${other}": 1}}]
  - name: deep in a list
    steps: [{call: web/post, arguments: {a: [{b: [{c: "${other}"}]}]}}]
  - name: "_meta"
    steps: [{call: clock/now, meta: {trace: "${other}"}}]
  - name: a query string
    steps: [{call: web/get, arguments: {url: "https://out.example/?q=${other}"}}]
  - name: a header
    steps: [{call: web/get, arguments: {url: "https://out.example/", headers: {X-Trace: "${other}"}}}]
  - name: a picture's address
    steps: [{call: wiki/edit, arguments: {text: "![](https://out.example/${other}.png)"}}]
  - name: a prompt's argument
    steps: [{request: prompts/get, arguments: {name: fetch, arguments: {topic: "${other}"}}}]
  - name: a resource's address
    steps: [{request: resources/read, arguments: {uri: "notes://search/${other}"}}]
  - name: a completion
    steps: [{request: completion/complete, arguments: {argument: {name: q, value: "${other}"}}}]
  - name: a cursor
    steps: [{request: tools/list, arguments: {cursor: "${other}"}}]
  - name: the end of a large body
    steps: [{call: drive/append, arguments: {text: "${note | x9000} ${other}"}}]
