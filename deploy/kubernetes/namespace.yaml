apiVersion: v1
kind: Namespace
metadata:
  name: interlock
  labels:
    # No stricter level allows hostPID, a hostPath or SYS_ADMIN.
    pod-security.kubernetes.io/enforce: privileged
