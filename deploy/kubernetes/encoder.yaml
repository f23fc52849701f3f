apiVersion: apps/v1
kind: Deployment
metadata:
  name: encoder
spec:
  replicas: 1
  strategy:
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0} # a new pod would wait forever for the old one's GPU
  selector:
    matchLabels: {app.kubernetes.io/component: encoder}
  template:
    metadata:
      labels: {app.kubernetes.io/component: encoder}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: encoder
          image: turnout:gpu
          imagePullPolicy: Always # the tag moves with each build
          args: [encoder, --config, /etc/turnout/turnout.toml]
          ports: [{name: encoder, containerPort: 8701}]
          env:
            - {name: TURNOUT_DEVICE, value: cuda}
            - {name: TURNOUT_ENCODER_TOKEN, valueFrom: {secretKeyRef: {name: turnout, key: ENCODER_TOKEN}}}
          # The port opens once the model is loaded.
          startupProbe:
            tcpSocket: {port: encoder}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            tcpSocket: {port: encoder}
            periodSeconds: 5
          livenessProbe:
            exec: {command: [python, -m, turnout_encoders.process.check, "tcp://127.0.0.1:8701"]} # encodes a new text
            periodSeconds: 20
            timeoutSeconds: 10
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 8Gi, nvidia.com/gpu: 1} # asking for a GPU is what puts it on a GPU node
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: settings, mountPath: /etc/turnout, readOnly: true}
            - {name: vectors, mountPath: /var/cache/turnout}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: settings}}
        - {name: vectors, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: encoder
spec:
  selector: {app.kubernetes.io/component: encoder}
  ports: [{name: encoder, port: 8701, targetPort: encoder}]
