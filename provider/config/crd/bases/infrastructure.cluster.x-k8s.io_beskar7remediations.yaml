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
  name: beskar7remediations.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: Beskar7Remediation
    listKind: Beskar7RemediationList
    plural: beskar7remediations
    shortNames:
    - b7r
    singular: beskar7remediation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.host
      name: Host
      type: string
    - jsonPath: .status.retryCount
      name: Reboots
      type: integer
    - jsonPath: .spec.strategy.retryLimit
      name: Limit
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: |-
          Beskar7Remediation reboots the host of the unhealthy Machine of its name, and has that Machine
          replaced if this does not help. A MachineHealthCheck creates it, and deletes it if the Machine recovers.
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
            description: Beskar7RemediationSpec says how an unhealthy machine is treated.
            properties:
              strategy:
                default: {}
                description: RemediationStrategy says how often a machine is rebooted
                  before it is replaced.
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
                    description: RetryLimit is how many reboots a machine gets. With
                      0 it is replaced at once.
                    format: int32
                    minimum: 0
                    type: integer
                  timeoutSeconds:
                    default: 900
                    description: TimeoutSeconds is how long the machine has, after
                      each reboot, to become healthy.
                    format: int32
                    minimum: 1
                    type: integer
                  type:
                    default: Reboot
                    description: Type is Reboot, a hard reboot of the machine's host.
                    enum:
                    - Reboot
                    type: string
                type: object
            type: object
          status:
            description: Beskar7RemediationStatus is the progress of a remediation.
            properties:
              host:
                description: Host names the machine's PhysicalHost, if that is provisioned.
                type: string
              lastRemediated:
                description: LastRemediated is when this remediation last asked for
                  a reboot.
                format: date-time
                type: string
              message:
                description: Message says what is being waited for.
                type: string
              phase:
                description: |-
                  Phase is Waiting while the machine has time to recover, and Replacing once it has
                  been handed to its owner.
                type: string
              retryCount:
                description: RetryCount is how many reboots count towards retryLimit,
                  those of earlier remediations included.
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
