version: 1
servers:
  - {id: tracker, url: "https://tracker.corp.example/mcp"}
transport:
  mode: http
  listen: "0.0.0.0:8765"
  allowed_hosts: [interlock, interlock.interlock-fleet, interlock.interlock-fleet.svc, interlock.interlock-fleet.svc.cluster.local]
  tokens:
    - {name: billing, token: "${BILLING_TOKEN}"}
scope:
  store: "redis://:${STORE_PASSWORD}@interlock-store:6379"
  key: "${FLEET_KEY}"
metrics: {listen: "[::]:9464"}
# Together these stay well within each replica's volume.
audit:
  max_age: 90d
  trips: {max_age: 365d, max_bytes: 1GiB}
recordings: {max_age: 14d, max_bytes: 5GiB}
