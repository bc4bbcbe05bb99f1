apiVersion: v1
kind: Namespace
metadata:
  name: http-activator
  labels:
    pod-security.kubernetes.io/enforce: restricted
