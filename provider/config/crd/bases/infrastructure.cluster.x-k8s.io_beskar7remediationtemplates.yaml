---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    cluster.x-k8s.io/provider: infrastructure-beskar7
    cluster.x-k8s.io/v1beta2: v1beta2
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
  name: beskar7remediationtemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: Beskar7RemediationTemplate
    listKind: Beskar7RemediationTemplateList
    plural: beskar7remediationtemplates
    shortNames:
    - b7rt
    singular: beskar7remediationtemplate
  scope: Namespaced
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: |-
          Beskar7RemediationTemplate is a pattern from which a MachineHealthCheck creates Beskar7Remediations.
          Nothing owns it, so its CRD has clusterctl move it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: Beskar7RemediationTemplateSpec holds the template.
            properties:
              template:
                default: {}
                description: Beskar7RemediationTemplateResource is what each new Beskar7Remediation
                  starts from.
                properties:
                  metadata:
                    description: |-
                      ObjectMeta is metadata that all persisted resources must have, which includes all objects
                      users must create. This is a copy of customizable fields from metav1.ObjectMeta.

                      ObjectMeta is embedded in `Machine.Spec`, `MachineDeployment.Template` and `MachineSet.Template`,
                      which are not top-level Kubernetes objects. Given that metav1.ObjectMeta has lots of special cases
                      and read-only fields which end up in the generated CRD validation, having it as a subset simplifies
                      the API and some issues that can impact user experience.

                      During the [upgrade to controller-tools@v2](https://github.com/kubernetes-sigs/cluster-api/pull/1054)
                      for v1alpha2, we noticed a failure would occur running Cluster API test suite against the new CRDs,
                      specifically `spec.metadata.creationTimestamp in body must be of type string: "null"`.
                      The investigation showed that `controller-tools@v2` behaves differently than its previous version
                      when handling types from [metav1](k8s.io/apimachinery/pkg/apis/meta/v1) package.

                      In more details, we found that embedded (non-top level) types that embedded `metav1.ObjectMeta`
                      had validation properties, including for `creationTimestamp` (metav1.Time).
                      The `metav1.Time` type specifies a custom json marshaller that, when IsZero() is true, returns `null`
                      which breaks validation because the field isn't marked as nullable.

                      In future versions, controller-tools@v2 might allow overriding the type and validation for embedded
                      types. When that happens, this hack should be revisited.
                    minProperties: 1
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: |-
                          annotations is an unstructured key value map stored with a resource that may be
                          set by external tools to store and retrieve arbitrary metadata. They are not
                          queryable and should be preserved when modifying objects.
                          More info: http://kubernetes.io/docs/user-guide/annotations
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: |-
                          labels is a map of string keys and values that can be used to organize and categorize
                          (scope and select) objects. May match selectors of replication controllers
                          and services.
                          More info: http://kubernetes.io/docs/user-guide/labels
                        type: object
                    type: object
                  spec:
                    default: {}
                    description: Beskar7RemediationSpec says how an unhealthy machine
                      is treated.
                    properties:
                      strategy:
                        default: {}
                        description: RemediationStrategy says how often a machine
                          is rebooted before it is replaced.
                        properties:
                          minHealthyPeriodSeconds:
                            default: 3600
                            description: |-
                              MinHealthyPeriodSeconds is how long a machine must stay healthy for its reboots to be
                              forgotten. If it fails sooner, they count towards retryLimit.
                            format: int32
                            minimum: 0
                            type: integer
                          retryLimit:
                            default: 2
                            description: RetryLimit is how many reboots a machine
                              gets. With 0 it is replaced at once.
                            format: int32
                            minimum: 0
                            type: integer
                          timeoutSeconds:
                            default: 900
                            description: TimeoutSeconds is how long the machine has,
                              after each reboot, to become healthy.
                            format: int32
                            minimum: 1
                            type: integer
                          type:
                            default: Reboot
                            description: Type is Reboot, a hard reboot of the machine's
                              host.
                            enum:
                            - Reboot
                            type: string
                        type: object
                    type: object
                type: object
            type: object
        type: object
    served: true
    storage: true
