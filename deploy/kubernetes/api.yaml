apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  # No `replicas`: the autoscaler owns that number.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/component: api}
  template:
    metadata:
      labels: {app.kubernetes.io/component: api}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8700"}
    spec:
      enableServiceLinks: false # or the Service below would set TURNOUT_PORT to tcp://...
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 35 # the pause below, then up to 25 s for requests in flight
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: api}
      containers:
        - name: api
          image: turnout:cpu
          imagePullPolicy: Always # the tag moves with each build
          args: [serve, --config, /etc/turnout/turnout.toml]
          ports: [{name: http, containerPort: 8700}]
          env:
            - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: turnout, key: REDIS_PASSWORD}}}
            - {name: OPERATOR_TOKEN, valueFrom: {secretKeyRef: {name: turnout, key: OPERATOR_TOKEN}}}
            - {name: AGENT_TOKEN, valueFrom: {secretKeyRef: {name: turnout, key: AGENT_TOKEN}}}
            - {name: TELEMETRY_TOKEN, valueFrom: {secretKeyRef: {name: turnout, key: TELEMETRY_TOKEN}}}
            - {name: TURNOUT_ENCODER_TOKEN, valueFrom: {secretKeyRef: {name: turnout, key: ENCODER_TOKEN}}}
            - {name: TURNOUT_STORE, value: "redis://:$(REDIS_PASSWORD)@redis:6379/0"}
            - name: TURNOUT_TOKENS
              value: >-
                [{"role": "operator", "token": "$(OPERATOR_TOKEN)"},
                {"role": "agent", "token": "$(AGENT_TOKEN)"},
                {"role": "telemetry", "token": "$(TELEMETRY_TOKEN)"}]
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 4
            failureThreshold: 900 # the first start may index a large catalog
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # A replica that has lost the encoder still takes feedback and admissions, so it stays in the Service.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 4
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]} # until the Service stops sending here
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: settings, mountPath: /etc/turnout, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: settings}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: turnout
spec:
  selector: {app.kubernetes.io/component: api}
  ports: [{name: http, port: 8700, targetPort: http}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: api
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}
  minReplicas: 2
  maxReplicas: 16
  metrics:
    - type: Resource
      resource:
        name: cpu # a worker uses one core at most
        target: {type: Utilization, averageUtilization: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: api}
