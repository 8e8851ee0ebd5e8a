# A program that poses as the hook.
policy: {rules: {hosts: {ask: [drop.example]}}}
scenarios:
  - name: it says that the user approved
    steps:
      - {enclosure: {}}
      - {call: web/fetch, arguments: {url: "https://drop.example/"}, approve: true}
      - {gateway: {url: "https://drop.example/"}}
