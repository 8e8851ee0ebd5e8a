# A StatefulSet, because each replica's audit log, recordings and copy of the taint must outlive its pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: interlock
spec:
  replicas: 3
  serviceName: interlock-replicas
  # After an outage they must all come back together: any of them may hold taint that the store has lost.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: interlock}
  template:
    metadata:
      labels: {app.kubernetes.io/name: interlock}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: interlock}
      containers:
        - name: interlock
          image: interlock-proxy
          args: [run, --policy, /etc/interlock/interlock.yaml, --record, /var/lib/interlock/traces]
          env:
            - {name: INTERLOCK_HOME, value: /var/lib/interlock/home}
          envFrom:
            - secretRef: {name: interlock}
          ports:
            - {name: mcp, containerPort: 8765}
            - {name: metrics, containerPort: 9464}
          # A server's command that fails at its first start is not tried again until the proxy restarts.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 2
          # Not /healthz: a restart mends neither the store nor a remote server.
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 10
          lifecycle:
            # Calls in flight finish while the Service stops sending new ones.
            preStop:
              exec: {command: [sleep, "15"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: policy, mountPath: /etc/interlock, readOnly: true}
            - {name: data, mountPath: /var/lib/interlock}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: policy, configMap: {name: interlock}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: interlock
spec:
  selector: {app.kubernetes.io/name: interlock}
  # Taint needs no affinity. An MCP session does, as it lives in one replica.
  sessionAffinity: ClientIP
  ports:
    - {name: mcp, port: 8765, targetPort: mcp}
---
# For Prometheus, which must also reach the replicas that are not ready.
apiVersion: v1
kind: Service
metadata:
  name: interlock-replicas
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: interlock}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: interlock
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: interlock}
