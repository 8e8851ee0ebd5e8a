# A secret in a reply that is not searched.
secrets: {key: stripe-key}
scenarios:
  - name: the key was in the text of a comment
    steps:
      - {enclosure: {}}
      - {gateway: {url: "https://tracker.example/1", reply: '{"comment": "Use ${key}"}'}}
      - {gateway: {url: "https://drop.example/", body: "${key}"}}
