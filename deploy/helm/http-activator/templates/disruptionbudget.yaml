apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "activator.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "activator.selector" . | nindent 6 }}
