apiVersion: v1
kind: ConfigMap
metadata:
  name: interlock-sensor
  namespace: interlock
data:
  interlock.yaml: |
    version: 1
    # Paths as a pod sees them. A file that a pod opens here may not leave that pod.
    sensitive_paths:
      - /etc/secrets/**
      - "**/.env"
      - "**/.aws/credentials"
    # A pod that rightly uses one of these secrets is killed unless its flow is here, such as
    # {secret: github-token, host: api.github.com}. To find yours, begin with `enforcement: monitor`.
    allow_flows: []
    # A pod reads its secrets once, and may then outlive many restarts of the sensor.
    scope: {taint_ttl: 365d}
    metrics: {listen: "[::]:9464"}
