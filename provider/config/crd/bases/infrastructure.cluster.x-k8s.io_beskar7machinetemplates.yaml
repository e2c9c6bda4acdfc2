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
              nodeReuse:
                description: |-
                  NodeReuse has a new machine take the host that an old one of its control plane or
                  MachineDeployment gave up, with its data disks. With maxSurge 0, a rollout keeps every host.
                type: boolean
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
                      network:
                        description: |-
                          Network describes the interfaces of the installed OS. The host's networkDataSecretRef
                          wins over it. With neither, the OS brings up the NIC that booted, as the inspector had it.
                        properties:
                          bonds:
                            description: Bonds join ethernets.
                            items:
                              description: Bond joins ethernets into one interface,
                                which has the MAC address of the first.
                              properties:
                                addresses:
                                  description: Addresses come from pools, or are fixed.
                                  items:
                                    description: Address is one address of an interface.
                                    properties:
                                      address:
                                        description: Address is a fixed one, such
                                          as 192.0.2.10/24. Only one host can have
                                          it.
                                        maxLength: 49
                                        type: string
                                        x-kubernetes-validations:
                                        - message: must be an address with a prefix
                                            length, such as 192.0.2.0/24
                                          rule: isCIDR(self)
                                      fromPool:
                                        description: FromPool takes the address, its
                                          prefix length and its gateway from a Cluster
                                          API IPAM pool.
                                        properties:
                                          apiGroup:
                                            description: APIGroup is the pool's, such
                                              as ipam.cluster.x-k8s.io.
                                            maxLength: 253
                                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                            type: string
                                          kind:
                                            description: Kind is the pool's, such
                                              as InClusterIPPool.
                                            maxLength: 63
                                            pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                                            type: string
                                          name:
                                            description: Name is that of a pool in
                                              the machine's namespace, or of one that
                                              has no namespace.
                                            maxLength: 253
                                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                            type: string
                                        required:
                                        - apiGroup
                                        - kind
                                        - name
                                        type: object
                                    type: object
                                    x-kubernetes-validations:
                                    - message: set exactly one of fromPool and address
                                      rule: has(self.fromPool) != has(self.address)
                                  maxItems: 8
                                  minItems: 1
                                  type: array
                                  x-kubernetes-list-type: atomic
                                dhcp4:
                                  description: DHCP4 asks DHCP for an IPv4 address.
                                  type: boolean
                                dhcp6:
                                  description: DHCP6 asks DHCP for an IPv6 address.
                                  type: boolean
                                interfaces:
                                  description: Interfaces are names from ethernets.
                                  items:
                                    description: InterfaceName is the name of an interface
                                      in the installed OS.
                                    maxLength: 15
                                    pattern: ^[a-zA-Z][a-zA-Z0-9_.-]*$
                                    type: string
                                  maxItems: 8
                                  minItems: 1
                                  type: array
                                  x-kubernetes-list-type: set
                                lacpRate:
                                  description: LACPRate is slow, the default, or fast.
                                  enum:
                                  - slow
                                  - fast
                                  type: string
                                mode:
                                  description: 'Mode must suit the switch: 802.3ad
                                    is LACP, and active-backup needs nothing of it.'
                                  enum:
                                  - active-backup
                                  - 802.3ad
                                  - balance-rr
                                  - balance-xor
                                  - broadcast
                                  - balance-tlb
                                  - balance-alb
                                  type: string
                                mtu:
                                  description: MTU is in bytes. A bond passes it on
                                    to its ethernets.
                                  format: int32
                                  maximum: 65535
                                  minimum: 576
                                  type: integer
                                name:
                                  description: Name is the one that the OS gives the
                                    interface. Avoid the kernel's own, such as eth0.
                                  maxLength: 15
                                  pattern: ^[a-zA-Z][a-zA-Z0-9_.-]*$
                                  type: string
                                routes:
                                  description: |-
                                    Routes lead through this interface. If a family has neither a default route nor
                                    DHCP on any interface, the first pool with a gateway provides its default route.
                                  items:
                                    description: Route is a static route.
                                    properties:
                                      metric:
                                        description: Metric ranks routes to one destination.
                                          The lowest wins.
                                        format: int32
                                        minimum: 1
                                        type: integer
                                      to:
                                        description: To is the destination. 0.0.0.0/0
                                          and ::/0 are the default routes.
                                        maxLength: 49
                                        type: string
                                        x-kubernetes-validations:
                                        - message: must be an address with a prefix
                                            length, such as 192.0.2.0/24
                                          rule: isCIDR(self)
                                      via:
                                        description: Via is the gateway. The default
                                          is that of the interface's pool.
                                        maxLength: 45
                                        type: string
                                        x-kubernetes-validations:
                                        - message: must be an IP address, such as
                                            192.0.2.1
                                          rule: isIP(self)
                                    required:
                                    - to
                                    type: object
                                    x-kubernetes-validations:
                                    - message: to and via must both be IPv4 or both
                                        be IPv6
                                      rule: '!has(self.via) || self.via.contains('':'')
                                        == self.to.contains('':'')'
                                  maxItems: 32
                                  minItems: 1
                                  type: array
                                  x-kubernetes-list-type: atomic
                                transmitHashPolicy:
                                  description: TransmitHashPolicy spreads the traffic.
                                    The default is layer2.
                                  enum:
                                  - layer2
                                  - layer2+3
                                  - layer3+4
                                  - encap2+3
                                  - encap3+4
                                  type: string
                              required:
                              - interfaces
                              - mode
                              - name
                              type: object
                            maxItems: 8
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                          dns:
                            description: DNS is set on each interface that has addresses
                              or DHCP. A pool provides none.
                            properties:
                              search:
                                description: Search has the domains that are tried
                                  after a short name.
                                items:
                                  maxLength: 253
                                  pattern: ^[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?$
                                  type: string
                                maxItems: 8
                                type: array
                                x-kubernetes-list-type: atomic
                              servers:
                                description: Servers are the name servers.
                                items:
                                  description: IP is an IPv4 or IPv6 address.
                                  maxLength: 45
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be an IP address, such as 192.0.2.1
                                    rule: isIP(self)
                                maxItems: 8
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - servers
                            type: object
                          ethernets:
                            description: Ethernets each pick one NIC from the inspection
                              report. No two get the same.
                            items:
                              description: Ethernet is a NIC.
                              properties:
                                addresses:
                                  description: Addresses come from pools, or are fixed.
                                  items:
                                    description: Address is one address of an interface.
                                    properties:
                                      address:
                                        description: Address is a fixed one, such
                                          as 192.0.2.10/24. Only one host can have
                                          it.
                                        maxLength: 49
                                        type: string
                                        x-kubernetes-validations:
                                        - message: must be an address with a prefix
                                            length, such as 192.0.2.0/24
                                          rule: isCIDR(self)
                                      fromPool:
                                        description: FromPool takes the address, its
                                          prefix length and its gateway from a Cluster
                                          API IPAM pool.
                                        properties:
                                          apiGroup:
                                            description: APIGroup is the pool's, such
                                              as ipam.cluster.x-k8s.io.
                                            maxLength: 253
                                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                            type: string
                                          kind:
                                            description: Kind is the pool's, such
                                              as InClusterIPPool.
                                            maxLength: 63
                                            pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                                            type: string
                                          name:
                                            description: Name is that of a pool in
                                              the machine's namespace, or of one that
                                              has no namespace.
                                            maxLength: 253
                                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                            type: string
                                        required:
                                        - apiGroup
                                        - kind
                                        - name
                                        type: object
                                    type: object
                                    x-kubernetes-validations:
                                    - message: set exactly one of fromPool and address
                                      rule: has(self.fromPool) != has(self.address)
                                  maxItems: 8
                                  minItems: 1
                                  type: array
                                  x-kubernetes-list-type: atomic
                                dhcp4:
                                  description: DHCP4 asks DHCP for an IPv4 address.
                                  type: boolean
                                dhcp6:
                                  description: DHCP6 asks DHCP for an IPv6 address.
                                  type: boolean
                                match:
                                  description: Match picks the NIC. Of several that
                                    fit, the first in the report is taken.
                                  minProperties: 1
                                  properties:
                                    boot:
                                      description: Boot is true for the NIC that the
                                        inspector used, and false for any other.
                                      type: boolean
                                    driver:
                                      description: Driver is the kernel's, such as
                                        mlx5_core. It may hold * and ?.
                                      maxLength: 32
                                      pattern: ^[a-zA-Z0-9_.*?-]+$
                                      type: string
                                    macAddresses:
                                      description: |-
                                        MACAddresses fits a NIC that has any of them, so one list can serve a rack. An
                                        entry may be the start of an address followed by *, as in 3c:fd:fe:*.
                                      items:
                                        maxLength: 17
                                        pattern: ^(([0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2}|([0-9a-fA-F]{2}:){1,5}\*)$
                                        type: string
                                      maxItems: 128
                                      minItems: 1
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    maxSpeedMbps:
                                      description: MaxSpeedMbps is the highest speed
                                        of its link.
                                      format: int32
                                      minimum: 1
                                      type: integer
                                    minSpeedMbps:
                                      description: MinSpeedMbps is the lowest speed
                                        of its link. A NIC without a link has no speed.
                                      format: int32
                                      minimum: 1
                                      type: integer
                                    name:
                                      description: Name is the one in the report,
                                        such as eth2. It may hold * and ?.
                                      maxLength: 32
                                      pattern: ^[a-zA-Z0-9_.*?-]+$
                                      type: string
                                  type: object
                                  x-kubernetes-validations:
                                  - message: minSpeedMbps cannot be above maxSpeedMbps
                                    rule: '!has(self.minSpeedMbps) || !has(self.maxSpeedMbps)
                                      || self.minSpeedMbps <= self.maxSpeedMbps'
                                mtu:
                                  description: MTU is in bytes. A bond passes it on
                                    to its ethernets.
                                  format: int32
                                  maximum: 65535
                                  minimum: 576
                                  type: integer
                                name:
                                  description: Name is the one that the OS gives the
                                    interface. Avoid the kernel's own, such as eth0.
                                  maxLength: 15
                                  pattern: ^[a-zA-Z][a-zA-Z0-9_.-]*$
                                  type: string
                                routes:
                                  description: |-
                                    Routes lead through this interface. If a family has neither a default route nor
                                    DHCP on any interface, the first pool with a gateway provides its default route.
                                  items:
                                    description: Route is a static route.
                                    properties:
                                      metric:
                                        description: Metric ranks routes to one destination.
                                          The lowest wins.
                                        format: int32
                                        minimum: 1
                                        type: integer
                                      to:
                                        description: To is the destination. 0.0.0.0/0
                                          and ::/0 are the default routes.
                                        maxLength: 49
                                        type: string
                                        x-kubernetes-validations:
                                        - message: must be an address with a prefix
                                            length, such as 192.0.2.0/24
                                          rule: isCIDR(self)
                                      via:
                                        description: Via is the gateway. The default
                                          is that of the interface's pool.
                                        maxLength: 45
                                        type: string
                                        x-kubernetes-validations:
                                        - message: must be an IP address, such as
                                            192.0.2.1
                                          rule: isIP(self)
                                    required:
                                    - to
                                    type: object
                                    x-kubernetes-validations:
                                    - message: to and via must both be IPv4 or both
                                        be IPv6
                                      rule: '!has(self.via) || self.via.contains('':'')
                                        == self.to.contains('':'')'
                                  maxItems: 32
                                  minItems: 1
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - match
                              - name
                              type: object
                            maxItems: 16
                            minItems: 1
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                          vlans:
                            description: VLANs are tagged interfaces on ethernets
                              or bonds.
                            items:
                              description: VLAN is a tagged interface.
                              properties:
                                addresses:
                                  description: Addresses come from pools, or are fixed.
                                  items:
                                    description: Address is one address of an interface.
                                    properties:
                                      address:
                                        description: Address is a fixed one, such
                                          as 192.0.2.10/24. Only one host can have
                                          it.
                                        maxLength: 49
                                        type: string
                                        x-kubernetes-validations:
                                        - message: must be an address with a prefix
                                            length, such as 192.0.2.0/24
                                          rule: isCIDR(self)
                                      fromPool:
                                        description: FromPool takes the address, its
                                          prefix length and its gateway from a Cluster
                                          API IPAM pool.
                                        properties:
                                          apiGroup:
                                            description: APIGroup is the pool's, such
                                              as ipam.cluster.x-k8s.io.
                                            maxLength: 253
                                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                            type: string
                                          kind:
                                            description: Kind is the pool's, such
                                              as InClusterIPPool.
                                            maxLength: 63
                                            pattern: ^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$
                                            type: string
                                          name:
                                            description: Name is that of a pool in
                                              the machine's namespace, or of one that
                                              has no namespace.
                                            maxLength: 253
                                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                            type: string
                                        required:
                                        - apiGroup
                                        - kind
                                        - name
                                        type: object
                                    type: object
                                    x-kubernetes-validations:
                                    - message: set exactly one of fromPool and address
                                      rule: has(self.fromPool) != has(self.address)
                                  maxItems: 8
                                  minItems: 1
                                  type: array
                                  x-kubernetes-list-type: atomic
                                dhcp4:
                                  description: DHCP4 asks DHCP for an IPv4 address.
                                  type: boolean
                                dhcp6:
                                  description: DHCP6 asks DHCP for an IPv6 address.
                                  type: boolean
                                id:
                                  description: ID is the tag.
                                  format: int32
                                  maximum: 4094
                                  minimum: 1
                                  type: integer
                                link:
                                  description: Link names the ethernet or the bond
                                    that carries it.
                                  maxLength: 15
                                  pattern: ^[a-zA-Z][a-zA-Z0-9_.-]*$
                                  type: string
                                mtu:
                                  description: MTU is in bytes. A bond passes it on
                                    to its ethernets.
                                  format: int32
                                  maximum: 65535
                                  minimum: 576
                                  type: integer
                                name:
                                  description: Name is the one that the OS gives the
                                    interface. Avoid the kernel's own, such as eth0.
                                  maxLength: 15
                                  pattern: ^[a-zA-Z][a-zA-Z0-9_.-]*$
                                  type: string
                                routes:
                                  description: |-
                                    Routes lead through this interface. If a family has neither a default route nor
                                    DHCP on any interface, the first pool with a gateway provides its default route.
                                  items:
                                    description: Route is a static route.
                                    properties:
                                      metric:
                                        description: Metric ranks routes to one destination.
                                          The lowest wins.
                                        format: int32
                                        minimum: 1
                                        type: integer
                                      to:
                                        description: To is the destination. 0.0.0.0/0
                                          and ::/0 are the default routes.
                                        maxLength: 49
                                        type: string
                                        x-kubernetes-validations:
                                        - message: must be an address with a prefix
                                            length, such as 192.0.2.0/24
                                          rule: isCIDR(self)
                                      via:
                                        description: Via is the gateway. The default
                                          is that of the interface's pool.
                                        maxLength: 45
                                        type: string
                                        x-kubernetes-validations:
                                        - message: must be an IP address, such as
                                            192.0.2.1
                                          rule: isIP(self)
                                    required:
                                    - to
                                    type: object
                                    x-kubernetes-validations:
                                    - message: to and via must both be IPv4 or both
                                        be IPv6
                                      rule: '!has(self.via) || self.via.contains('':'')
                                        == self.to.contains('':'')'
                                  maxItems: 32
                                  minItems: 1
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - id
                              - link
                              - name
                              type: object
                            maxItems: 32
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                        required:
                        - ethernets
                        type: object
                        x-kubernetes-validations:
                        - message: a bond and an ethernet cannot have the same name
                          rule: '!has(self.bonds) || self.bonds.all(b, !self.ethernets.exists(e,
                            e.name == b.name))'
                        - message: a VLAN cannot have the name of an ethernet or a
                            bond
                          rule: '!has(self.vlans) || self.vlans.all(v, !self.ethernets.exists(e,
                            e.name == v.name) && !(has(self.bonds) && self.bonds.exists(b,
                            b.name == v.name)))'
                        - message: a bond's interfaces must be names from ethernets
                          rule: '!has(self.bonds) || self.bonds.all(b, b.interfaces.all(i,
                            self.ethernets.exists(e, e.name == i)))'
                        - message: an ethernet can be in only one bond
                          rule: '!has(self.bonds) || self.ethernets.all(e, self.bonds.filter(b,
                            e.name in b.interfaces).size() <= 1)'
                        - message: an ethernet that is in a bond can have no addresses,
                            routes or DHCP; give them to the bond
                          rule: '!has(self.bonds) || self.ethernets.all(e, !(has(e.addresses)
                            || has(e.routes) || has(e.dhcp4) && e.dhcp4 || has(e.dhcp6)
                            && e.dhcp6) || !self.bonds.exists(b, e.name in b.interfaces))'
                        - message: a VLAN's link must name a bond, or an ethernet
                            that is in no bond
                          rule: '!has(self.vlans) || self.vlans.all(v, has(self.bonds)
                            && self.bonds.exists(b, b.name == v.link) || self.ethernets.exists(e,
                            e.name == v.link) && !(has(self.bonds) && self.bonds.exists(b,
                            v.link in b.interfaces)))'
                        - message: a link can have each VLAN id only once
                          rule: '!has(self.vlans) || self.vlans.all(v, self.vlans.exists_one(w,
                            w.link == v.link && w.id == v.id))'
                        - message: at least one interface needs addresses, dhcp4 or
                            dhcp6
                          rule: self.ethernets.exists(i, has(i.addresses) || has(i.dhcp4)
                            && i.dhcp4 || has(i.dhcp6) && i.dhcp6) || has(self.bonds)
                            && self.bonds.exists(i, has(i.addresses) || has(i.dhcp4)
                            && i.dhcp4 || has(i.dhcp6) && i.dhcp6) || has(self.vlans)
                            && self.vlans.exists(i, has(i.addresses) || has(i.dhcp4)
                            && i.dhcp4 || has(i.dhcp6) && i.dhcp6)
                      poolRef:
                        description: 'PoolRef is the original Beskar7''s, and is refused:
                          there are no host pools.'
                        properties:
                          name:
                            description: Name is that of a PhysicalHostPool.
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: host pools (poolRef) are not supported; register
                            the hosts in the machine's namespace, and choose among
                            them with hostSelector
                          rule: "false"
                      providerID:
                        description: |-
                          ProviderID is b7://<namespace>/<host>. The controller writes it once the
                          host is provisioned.
                        maxLength: 512
                        minLength: 1
                        type: string
                      staticIP:
                        description: |-
                          StaticIP replaces DHCP in the inspector, and by default in the OS too. Its form is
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
