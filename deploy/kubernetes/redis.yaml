apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
spec:
  replicas: 1
  serviceName: redis
  selector:
    matchLabels: {app.kubernetes.io/component: redis}
  template:
    metadata:
      labels: {app.kubernetes.io/component: redis}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        {runAsNonRoot: true, runAsUser: 999, runAsGroup: 1000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: redis
          image: redis:7.4-alpine
          args: [redis-server, /etc/turnout/redis.conf, --dir, /data, --requirepass, $(REDISCLI_AUTH)]
          ports: [{name: redis, containerPort: 6379}]
          env:
            - {name: REDISCLI_AUTH, valueFrom: {secretKeyRef: {name: turnout, key: REDIS_PASSWORD}}}
          readinessProbe:
            exec: {command: [sh, -c, "redis-cli ping | grep -q PONG"]} # not while it loads its data
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            tcpSocket: {port: redis}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: settings, mountPath: /etc/turnout, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - {name: settings, configMap: {name: redis}}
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
  name: redis
spec:
  selector: {app.kubernetes.io/component: redis}
  ports: [{name: redis, port: 6379, targetPort: redis}]
