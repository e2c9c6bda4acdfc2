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
  name: beskar7machines.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: Beskar7Machine
    listKind: Beskar7MachineList
    plural: beskar7machines
    shortNames:
    - b7m
    singular: beskar7machine
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name
      name: Cluster
      type: string
    - jsonPath: .metadata.labels.cluster\.x-k8s\.io/machine-name
      name: Machine
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.host
      name: Host
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.providerID
      name: ProviderID
      priority: 1
      type: string
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: |-
          Beskar7Machine claims a PhysicalHost and installs an OS image on it, for a
          Cluster API Machine.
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
            description: Beskar7MachineSpec says which host to claim and what to install
              on it.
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
                    description: MinCPUCores is compared with the cores of all processors
                      together.
                    format: int32
                    minimum: 1
                    type: integer
                  minDiskGB:
                    description: MinDiskGB is compared with all disks together, in
                      decimal gigabytes.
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
                description: HostSelector limits the hosts that may be claimed. The
                  default is any host.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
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
                description: InspectionImageURL is the directory that holds the inspector's
                  vmlinuz and initrd.img.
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
                description: TargetImageDigest is "sha256:" or "sha512:" and the digest
                  of the image as it is served.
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
                description: TargetImageURL is the whole-disk OS image to install.
                pattern: ^https?://[^\s]+$
                type: string
            required:
            - inspectionImageURL
            - targetImageURL
            type: object
            x-kubernetes-validations:
            - message: set exactly one of targetImageDigest and targetImageDigestURL
              rule: has(self.targetImageDigest) != has(self.targetImageDigestURL)
          status:
            description: Beskar7MachineStatus is the progress of a machine.
            properties:
              addresses:
                description: Addresses are those of the host.
                items:
                  description: MachineAddress contains information for the node's
                    address.
                  properties:
                    address:
                      description: address is the machine address.
                      maxLength: 256
                      minLength: 1
                      type: string
                    type:
                      description: type is the machine address type, one of Hostname,
                        ExternalIP, InternalIP, ExternalDNS or InternalDNS.
                      enum:
                      - Hostname
                      - ExternalIP
                      - InternalIP
                      - ExternalDNS
                      - InternalDNS
                      type: string
                  required:
                  - address
                  - type
                  type: object
                type: array
              conditions:
                description: |-
                  Conditions are Ready, InfrastructureReady, PhysicalHostAssociated,
                  BootstrapDataReady and Paused.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failureCause:
                description: |-
                  FailureCause is what a failed run was due to: Host, Image, BootstrapData or
                  Configuration. Only the first counts against the host.
                type: string
              failureDomain:
                description: FailureDomain is the zone of the host, once it is provisioned.
                maxLength: 256
                minLength: 1
                type: string
              host:
                description: Host names the PhysicalHost, from the claim on.
                type: string
              initialization:
                description: Initialization tells Cluster API that the first provisioning
                  has finished.
                minProperties: 1
                properties:
                  provisioned:
                    description: Provisioned turns true once and is never reset.
                    type: boolean
                type: object
              osDisk:
                description: OSDisk is the disk that holds the OS, once the machine
                  is provisioned.
                properties:
                  contents:
                    description: 'Contents says what is on it, such as "GPT: vfat,
                      ext4" or "blank".'
                    type: string
                  model:
                    description: Model is its product name.
                    type: string
                  name:
                    description: Name is the kernel's, and may differ at the next
                      boot.
                    type: string
                  serialNumber:
                    description: SerialNumber is the disk's own.
                    type: string
                  shared:
                    description: Shared is true of storage that other servers may
                      use too, such as a Fibre Channel volume.
                    type: boolean
                  sizeGB:
                    description: SizeGB is in decimal gigabytes.
                    format: int32
                    type: integer
                  stableNames:
                    description: StableNames are its paths under /dev/disk/by-id and
                      /dev/disk/by-path.
                    items:
                      type: string
                    type: array
                  type:
                    description: Type is "HDD", "SSD" or "NVMe".
                    type: string
                  wwn:
                    description: WWN is its World Wide Name, as rootDeviceHints.wwn
                      takes it.
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              phase:
                description: Phase is Pending, Inspecting, Provisioning, Provisioned
                  or Failed.
                type: string
              ready:
                description: Ready is true when the host is provisioned.
                type: boolean
              targetImageDigest:
                description: TargetImageDigest is the digest that was read from TargetImageDigestURL.
                pattern: ^(sha256:[a-f0-9]{64}|sha512:[a-f0-9]{128})$
                type: string
              targetImageDigestURL:
                description: TargetImageDigestURL is where TargetImageDigest came
                  from.
                maxLength: 2048
                type: string
              targetImageName:
                description: TargetImageName is the file name under which TargetImageDigest
                  was listed.
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: the image URLs, the digest, dataSource, targetDisk, staticIP and
            hardwareRequirements cannot change while the machine is Inspecting or
            Provisioning, because its host has been started with them; replace the
            Machine instead
          rule: '!(has(oldSelf.spec) && has(oldSelf.status) && has(oldSelf.status.phase)
            && oldSelf.status.phase in [''Inspecting'', ''Provisioning'']) || has(self.spec)
            && self.spec.inspectionImageURL == oldSelf.spec.inspectionImageURL &&
            self.spec.targetImageURL == oldSelf.spec.targetImageURL && (has(self.spec.targetImageDigest)
            ? has(oldSelf.spec.targetImageDigest) && self.spec.targetImageDigest ==
            oldSelf.spec.targetImageDigest : !has(oldSelf.spec.targetImageDigest))
            && (has(self.spec.targetImageDigestURL) ? has(oldSelf.spec.targetImageDigestURL)
            && self.spec.targetImageDigestURL == oldSelf.spec.targetImageDigestURL
            : !has(oldSelf.spec.targetImageDigestURL)) && (has(self.spec.targetDisk)
            ? has(oldSelf.spec.targetDisk) && self.spec.targetDisk == oldSelf.spec.targetDisk
            : !has(oldSelf.spec.targetDisk)) && (has(self.spec.dataSource) ? has(oldSelf.spec.dataSource)
            && self.spec.dataSource == oldSelf.spec.dataSource : !has(oldSelf.spec.dataSource))
            && (has(self.spec.staticIP) ? has(oldSelf.spec.staticIP) && self.spec.staticIP
            == oldSelf.spec.staticIP : !has(oldSelf.spec.staticIP)) && (has(self.spec.hardwareRequirements)
            ? has(oldSelf.spec.hardwareRequirements) && self.spec.hardwareRequirements
            == oldSelf.spec.hardwareRequirements : !has(oldSelf.spec.hardwareRequirements))'
    served: true
    storage: true
    subresources:
      status: {}
