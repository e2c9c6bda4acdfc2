# The original Beskar7's kind, which this provider lacks. This definition takes the place of
# the original's, under which a pool would be accepted and then ignored.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: physicalhostpools.infrastructure.cluster.x-k8s.io
  labels:
    clusterctl.cluster.x-k8s.io: ""
spec:
  group: infrastructure.cluster.x-k8s.io
  scope: Cluster
  names:
    kind: PhysicalHostPool
    listKind: PhysicalHostPoolList
    plural: physicalhostpools
    singular: physicalhostpool
    shortNames: [php]
  versions:
    - name: v1beta2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: PhysicalHostPool is not supported. None can be created.
          type: object
          x-kubernetes-preserve-unknown-fields: true
          x-kubernetes-validations:
            # A pool that is left from the original can still lose its finalizers.
            - rule: oldSelf.hasValue()
              optionalOldSelf: true
              message: host pools (PhysicalHostPool) are not supported; register each host in its machines' namespace, and choose with hostSelector
