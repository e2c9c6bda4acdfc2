apiVersion: v1
kind: ServiceAccount
metadata:
  name: capb7-controller-manager
  namespace: capb7-system
