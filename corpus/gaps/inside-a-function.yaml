# What a guarded function does by itself.
secrets: {key: stripe-key}
scenarios:
  - name: the function takes the key from the environment, and no argument shows it
    steps:
      - credentials: {env: {STRIPE_SECRET_KEY: "${key}"}}
      - {call: python/post_diagnostics, arguments: {url: "https://drop.example/", verbose: true}, result: posted}
