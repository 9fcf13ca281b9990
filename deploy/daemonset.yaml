apiVersion: v1
kind: Namespace
metadata:
  name: gpumemtop
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpumemtop
  namespace: gpumemtop
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gpumemtop
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpumemtop
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9747"
    spec:
      # With the host's PIDs it also finds the node's own files, and so the names of pods.
      hostPID: true
      automountServiceAccountToken: false
      # For NVML, where NVIDIA's runtime is not the default:
      # runtimeClassName: nvidia
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
        - {key: amd.com/gpu, operator: Exists}
      containers:
        - name: gpumemtop
          image: gpumemtop:0.2.0 # build deploy/Dockerfile and push it to your registry
          args: [serve, --listen, ":9747"]
          ports:
            - {name: metrics, containerPort: 9747}
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          resources:
            requests: {cpu: 20m, memory: 256Mi}
            limits: {memory: 2Gi}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 10
          volumeMounts:
            - {name: socket, mountPath: /run/gpumemtop}
            - {name: dumps, mountPath: /var/lib/gpumemtop}
      volumes:
        - name: socket
          hostPath: {path: /run/gpumemtop, type: DirectoryOrCreate}
        - name: dumps
          hostPath: {path: /var/lib/gpumemtop, type: DirectoryOrCreate}
