apiVersion: v1
kind: Namespace
metadata:
  name: capb7-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
