# Runs the encoder on ordinary nodes, from the CPU image.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

images:
  - name: .*turnout
    newTag: cpu

patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: encoder
      spec:
        strategy:
          rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
        template:
          spec:
            tolerations: null
            containers:
              - name: encoder
                env:
                  - {name: TURNOUT_DEVICE, value: cpu}
                  - {name: TURNOUT_THREADS, value: "2"} # as many as it requests, not as the node has
                resources:
                  requests: {memory: 1Gi}
                  limits: {memory: 4Gi, nvidia.com/gpu: null}
