apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: interlock-sensor
  namespace: interlock
  labels:
    app.kubernetes.io/name: interlock-sensor
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: interlock-sensor
  template:
    metadata:
      labels:
        app.kubernetes.io/name: interlock-sensor
    spec:
      serviceAccountName: interlock-sensor
      automountServiceAccountToken: true
      enableServiceLinks: false
      hostPID: true # to read the files that other pods' processes open, and to know who is calling
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: sensor
          image: interlock
          # From a container's own cgroup namespace, other pods' cgroups have no names.
          command: [nsenter, --cgroup=/proc/1/ns/cgroup, --, interlock]
          args: [sensor, --pods, interlock=guard, --policy, /etc/interlock/interlock.yaml]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                - SYS_ADMIN # load programs, probe TLS libraries, enter namespaces
                - SYS_PTRACE # reach a watched process's open files and sockets
                - DAC_READ_SEARCH # find them when the process is another user's
                - SETUID # read an opened file as the user who opened it...
                - SETGID # ...and with that user's groups
                - KILL # resume a process that was paused while its file was read
                - NET_ADMIN # reset a connection that holds a secret
            seccompProfile:
              type: RuntimeDefault
            # The runtimes' default profiles forbid looking at processes outside the container.
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          ports:
            - name: metrics
              containerPort: 9464
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          # Not /healthz: that fails on a full disk, and a restart would only leave the pods unwatched.
          livenessProbe:
            httpGet: {path: /metrics, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
          # No CPU limit: held packets would wait for a throttled sensor.
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: policy, mountPath: /etc/interlock, readOnly: true}
            - {name: cgroups, mountPath: /sys/fs/cgroup}
            - {name: home, mountPath: /var/lib/interlock}
            - {name: run, mountPath: /run/interlock}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: policy
          configMap: {name: interlock-sensor}
        - name: cgroups # written only to kill a pod
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: home # the audit log and the keys
          hostPath: {path: /var/lib/interlock-sensor, type: DirectoryOrCreate}
        - name: run # the sidecars' socket and the sealed taint, in the node's memory
          hostPath: {path: /run/interlock-sensor, type: DirectoryOrCreate}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
