# An agent whose MCP traffic goes through a sidecar, which hands the secrets that it sees to the node's sensor.
# The hostPath needs a namespace whose Pod Security level is privileged.
apiVersion: v1
kind: ConfigMap
metadata:
  name: agent-interlock
data:
  interlock.yaml: |
    version: 1
    transport: {mode: http, listen: "127.0.0.1:8765"}
    servers:
      - {id: tracker, url: "https://tracker.corp.example/mcp"}
---
apiVersion: v1
kind: Pod
metadata:
  name: agent
  labels:
    interlock: guard
  annotations:
    # Results hold secrets, and reach the agent on this port without leaving the pod.
    interlock/inner-ports: "8765"
spec:
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    seccompProfile:
      type: RuntimeDefault
  initContainers:
    - name: interlock
      image: interlock:0.1.0
      restartPolicy: Always
      args: [run, --policy, /etc/interlock/interlock.yaml, --sensor, required]
      env:
        - {name: INTERLOCK_HOME, value: /var/lib/interlock/home}
      # It listens only once the sensor watches this pod, and the agent does not start before that.
      startupProbe:
        exec:
          command: [python3, -c, "import socket; socket.create_connection(('127.0.0.1', 8765))"]
        periodSeconds: 1
        timeoutSeconds: 5
        failureThreshold: 60
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      resources:
        requests: {cpu: 50m, memory: 128Mi}
        limits: {memory: 512Mi}
      volumeMounts:
        - {name: policy, mountPath: /etc/interlock, readOnly: true}
        - {name: home, mountPath: /var/lib/interlock}
        # Read-only, or this pod could put its own socket in the sensor's place.
        - {name: sensor, mountPath: /run/interlock/pods, readOnly: true}
  containers:
    - name: agent
      image: your-agent
      env:
        - {name: MCP_URL, value: "http://127.0.0.1:8765/mcp"}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop: [ALL]
  volumes:
    - name: policy
      configMap: {name: agent-interlock}
    - name: home
      emptyDir: {}
    - name: sensor
      hostPath: {path: /run/interlock-sensor/pods, type: Directory}
