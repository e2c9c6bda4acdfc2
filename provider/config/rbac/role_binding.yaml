apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capb7-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: capb7-manager
subjects:
  - kind: ServiceAccount
    name: capb7-controller-manager
    namespace: capb7-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: capb7-manager
  namespace: capb7-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: capb7-manager
subjects:
  - kind: ServiceAccount
    name: capb7-controller-manager
    namespace: capb7-system
