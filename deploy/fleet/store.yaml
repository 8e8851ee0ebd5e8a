# Leave this file out to use a Redis or Valkey server that you have already.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: interlock-store
spec:
  serviceName: interlock-store
  selector:
    matchLabels: {app.kubernetes.io/name: interlock-store}
  template:
    metadata:
      labels: {app.kubernetes.io/name: interlock-store}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: valkey
          image: valkey/valkey:9
          command: [valkey-server]
          args:
            [--requirepass, $(STORE_PASSWORD), --dir, /data, --appendonly, "yes", --maxmemory, 1gb,
             --maxmemory-policy, noeviction]
          env:
            - name: STORE_PASSWORD
              valueFrom:
                secretKeyRef: {name: interlock, key: STORE_PASSWORD}
          ports:
            - {name: valkey, containerPort: 6379}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 4Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: interlock-store
spec:
  selector: {app.kubernetes.io/name: interlock-store}
  ports:
    - {name: valkey, port: 6379, targetPort: valkey}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: interlock-store
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: interlock-store}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: interlock}
      ports:
        - {port: valkey}
