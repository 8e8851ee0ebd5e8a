apiVersion: v1
kind: ServiceAccount
metadata:
  name: interlock-sensor
  namespace: interlock
automountServiceAccountToken: false
---
# The sensor asks only for its own node's labelled pods, but a role cannot say so.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-sensor
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: interlock-sensor
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: interlock-sensor
subjects:
  - kind: ServiceAccount
    name: interlock-sensor
    namespace: interlock
