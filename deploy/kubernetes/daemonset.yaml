# Build and push the image (see the Dockerfile here), put its name below, then:
#   kubectl apply -f daemonset.yaml
#   kubectl -n pmutrace create secret generic pmutrace --from-literal=token="$(head -c 24 /dev/urandom | base64)"
apiVersion: v1
kind: Namespace
metadata:
  name: pmutrace
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: pmutrace
  namespace: pmutrace
  labels:
    app.kubernetes.io/name: pmutrace
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: pmutrace
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pmutrace
    spec:
      # Symbols are read through /proc/PID, and the names of pods through /proc/1/root.
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: pmutrace
          image: registry.example/pmutrace:0.1.0
          args:
            - serve
            - --listen=0.0.0.0:9464
            - --token-file=/etc/pmutrace/token
          ports:
            - name: http
              containerPort: 9464
          securityContext:
            # Only a privileged container shares the node's cgroup namespace and has an unmasked /proc.
            privileged: true
            readOnlyRootFilesystem: true
          readinessProbe:
            tcpSocket:
              port: http
          resources:
            requests:
              cpu: 10m
              memory: 96Mi
            limits:
              cpu: 500m
              memory: 1Gi
          volumeMounts:
            - {name: token, mountPath: /etc/pmutrace, readOnly: true}
            - {name: recordings, mountPath: /var/lib/pmutrace}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
      volumes:
        - name: token
          secret: {secretName: pmutrace, defaultMode: 256}
        - name: recordings
          hostPath: {path: /var/lib/pmutrace, type: DirectoryOrCreate}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
