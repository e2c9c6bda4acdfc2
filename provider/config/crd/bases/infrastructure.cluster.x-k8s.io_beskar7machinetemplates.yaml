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
  name: beskar7machinetemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: Beskar7MachineTemplate
    listKind: Beskar7MachineTemplateList
    plural: beskar7machinetemplates
    shortNames:
    - b7mt
    singular: beskar7machinetemplate
  scope: Namespaced
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: Beskar7MachineTemplate is a pattern from which Cluster API creates
          Beskar7Machines.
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
            description: Beskar7MachineTemplateSpec holds the template.
            properties:
              template:
                description: Beskar7MachineTemplateResource is what each new Beskar7Machine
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
                    description: Beskar7MachineSpec says which host to claim and what
                      to install on it.
                    properties:
                      dataSource:
                        description: |-
                          DataSource is where the image looks for its bootstrap data: NoCloud, a cidata volume,
                          or ConfigDrive, a config-2 volume. The default is ConfigDrive for Ignition's data,
                          and NoCloud for any other.
                        enum:
                        - NoCloud
                        - ConfigDrive
                        type: string
                      hardwareRequirements:
                        description: |-
                          HardwareRequirements are checked against the inspection report before the
                          disk is touched.
                        properties:
                          matchAt:
                            description: |-
                              MatchAt is Inspection, the default, or Claim. With Claim, only a host whose stored
                              report meets the minimums is claimed. The run's own report is checked either way.
                            enum:
                            - Inspection
                            - Claim
                            type: string
                          minCPUCores:
                            description: MinCPUCores is compared with the cores of
                              all processors together.
                            format: int32
                            minimum: 1
                            type: integer
                          minDiskGB:
                            description: MinDiskGB is compared with all disks together,
                              in decimal gigabytes.
                            format: int32
                            minimum: 1
                            type: integer
                          minMemoryGB:
                            description: MinMemoryGB is compared with all memory together,
                              in decimal gigabytes.
                            format: int32
                            minimum: 1
                            type: integer
                        type: object
                      hostSelector:
                        description: HostSelector limits the hosts that may be claimed.
                          The default is any host.
                        properties:
                          matchExpressions:
                            description: matchExpressions is a list of label selector
                              requirements. The requirements are ANDed.
                            items:
                              description: |-
                                A label selector requirement is a selector that contains values, a key, and an operator that
                                relates the key and values.
                              properties:
                                key:
                                  description: key is the label key that the selector
                                    applies to.
                                  type: string
                                operator:
                                  description: |-
                                    operator represents a key's relationship to a set of values.
                                    Valid operators are In, NotIn, Exists and DoesNotExist.
                                  type: string
                                values:
                                  description: |-
                                    values is an array of string values. If the operator is In or NotIn,
                                    the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                    the values array must be empty. This array is replaced during a strategic
                                    merge patch.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: |-
                              matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                              map is equivalent to an element of matchExpressions, whose key field is "key", the
                              operator is "In", and the values array contains only "value". The requirements are ANDed.
                            type: object
                        type: object
                        x-kubernetes-map-type: atomic
                      inspectionImageURL:
                        description: InspectionImageURL is the directory that holds
                          the inspector's vmlinuz and initrd.img.
                        pattern: ^https?://[^\s]+$
                        type: string
                      providerID:
                        description: |-
                          ProviderID is b7://<namespace>/<host>. The controller writes it once the
                          host is provisioned.
                        maxLength: 512
                        minLength: 1
                        type: string
                      staticIP:
                        description: |-
                          StaticIP replaces DHCP in the inspector. Its form is
                          <ip>::[<gateway>]:<mask or prefix>[:<dns>].
                        pattern: ^([0-9]{1,3}\.){3}[0-9]{1,3}::(([0-9]{1,3}\.){3}[0-9]{1,3})?:(([0-9]{1,3}\.){3}[0-9]{1,3}|[0-9]{1,2})(:([0-9]{1,3}\.){3}[0-9]{1,3})?$
                        type: string
                      targetDisk:
                        description: |-
                          TargetDisk is the disk to overwrite, such as /dev/disk/by-id/NAME,
                          /dev/disk/by-path/NAME or sda. The host's rootDeviceHints win over it. With
                          neither, a disk is chosen that holds nobody else's data.
                        pattern: ^[A-Za-z0-9._:/+-]+$
                        type: string
                      targetImageDigest:
                        description: TargetImageDigest is "sha256:" or "sha512:" and
                          the digest of the image as it is served.
                        pattern: ^(sha256:[a-f0-9]{64}|sha512:[a-f0-9]{128})$
                        type: string
                      targetImageDigestURL:
                        description: |-
                          TargetImageDigestURL is a checksum file that lists the image, in place of
                          TargetImageDigest.
                        maxLength: 2048
                        pattern: ^https://[^\s]+$
                        type: string
                      targetImageURL:
                        description: TargetImageURL is the whole-disk OS image to
                          install.
                        pattern: ^https?://[^\s]+$
                        type: string
                    required:
                    - inspectionImageURL
                    - targetImageURL
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of targetImageDigest and targetImageDigestURL
                      rule: has(self.targetImageDigest) != has(self.targetImageDigestURL)
                required:
                - spec
                type: object
            required:
            - template
            type: object
        type: object
    served: true
    storage: true
