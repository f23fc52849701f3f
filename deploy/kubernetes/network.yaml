# Nothing comes in or goes out but what the policies below allow. A remote simulator needs an egress rule of its own.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-by-default
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: api
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: api}
  policyTypes: [Ingress, Egress]
  ingress:
    # The namespaces of agents, of an ingress controller and of Prometheus get this label.
    - from:
        - namespaceSelector:
            matchLabels: {turnout/access: "true"}
      ports: [{port: 8700}]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: encoder}
      ports: [{port: 8701}]
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: redis}
      ports: [{port: 6379}]
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}] # DNS, wherever the cluster runs it
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: encoder-and-redis
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [encoder, redis]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: api}
      ports: [{port: 8701}, {port: 6379}]
