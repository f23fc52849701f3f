apiVersion: v1
kind: Namespace
metadata:
  name: turnout
  labels:
    pod-security.kubernetes.io/enforce: restricted
