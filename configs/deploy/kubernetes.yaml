# Three daemons that share the cameras, on a NATS server with JetStream. See docs/deploy.md.
apiVersion: v1
kind: Secret
metadata:
  name: streamd
stringData:
  http-token: "" # streamd does not start until this is set
  nats-token: ""
  camera-password: ""
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: streamd
data:
  streamd.yaml: |
    nats:
      url: nats://nats:4222
      token: ${NATS_TOKEN}
    http:
      listen: :9480
      token: ${HTTP_TOKEN}
    cluster:
      name: streamd
      node: ${POD_NAME}
      labels: ${NODE_LABELS}
    defaults:
      fps: 5
      pipeline: yolo_uint8
      username: viewer
      password_file: /run/secrets/streamd/camera-password
    streams:
      gate: {source: "rtsp://gate.example/main"}
      dock: {source: "rtsp://dock.example/main"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamd
spec:
  replicas: 3
  # An old daemon hands its streams over only once its successor has joined.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  minReadySeconds: 10
  selector:
    matchLabels: {app.kubernetes.io/name: streamd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: streamd}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: streamd}
      containers:
        - name: streamd
          image: registry.example/streamd:VERSION
          args: [run, /etc/streamd/streamd.yaml, --log-format, json]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NODE_LABELS # what these pods can reach, such as "yard,lobby"
              value: ""
            - name: NATS_TOKEN
              valueFrom: {secretKeyRef: {name: streamd, key: nats-token}}
            - name: HTTP_TOKEN
              valueFrom: {secretKeyRef: {name: streamd, key: http-token}}
            - name: NVIDIA_VISIBLE_DEVICES # for a GPU, remove this and add `nvidia.com/gpu: 1` to the limits
              value: void
          ports:
            - {name: http, containerPort: 9480}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 4Gi} # /dev/shm counts towards it
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # Whole folders: with subPath, a change would never reach the pod.
            - {name: config, mountPath: /etc/streamd, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/streamd, readOnly: true}
            - {name: shm, mountPath: /dev/shm}
            - {name: cache, mountPath: /var/cache/streamd}
            - {name: state, mountPath: /var/lib/streamd}
      volumes:
        - name: config
          configMap: {name: streamd}
        - name: secrets
          secret:
            secretName: streamd
            items: [{key: camera-password, path: camera-password}]
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 1Gi}
        - name: cache # the datasets' indexes
          emptyDir: {}
        - name: state # for nats.store.folder, which only a daemon with no nats.url uses; give that one a claim
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: streamd}
---
apiVersion: v1
kind: Service
metadata:
  name: streamd
spec:
  selector: {app.kubernetes.io/name: streamd}
  ports:
    - {name: http, port: 9480, targetPort: http}
