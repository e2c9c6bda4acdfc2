---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    cluster.x-k8s.io/provider: infrastructure-beskar7
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move-hierarchy: ""
  name: physicalhosts.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: PhysicalHost
    listKind: PhysicalHostList
    plural: physicalhosts
    shortNames:
    - ph
    singular: physicalhost
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.ready
      name: Ready
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.consumerRef.name
      name: Consumer
      priority: 1
      type: string
    - jsonPath: .status.observedPowerState
      name: Power
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="RedfishConnectionReady")].reason
      name: BMC
      priority: 1
      type: string
    - jsonPath: .status.hardwareSummary.cores
      name: Cores
      priority: 1
      type: integer
    - jsonPath: .status.hardwareSummary.memory
      name: Memory
      priority: 1
      type: string
    - jsonPath: .status.hardwareSummary.disks
      name: Disks
      priority: 1
      type: string
    - jsonPath: .spec.maintenance
      name: Maintenance
      type: boolean
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: PhysicalHost is one server and the connection to its BMC.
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
            description: PhysicalHostSpec says how to reach a server, and who has
              claimed it.
            properties:
              bootMACAddress:
                description: |-
                  BootMACAddress is the interface from which the server network-boots. The
                  built-in first boot stage needs it only if the BMC does not list that MAC.
                pattern: ^[0-9a-fA-F]{2}((:[0-9a-fA-F]{2}){5}|(-[0-9a-fA-F]{2}){5})$
                type: string
              bootMethod:
                description: |-
                  BootMethod is how the server gets the inspector: PXE, the default, or
                  VirtualMedia, an ISO that its BMC mounts.
                enum:
                - PXE
                - VirtualMedia
                type: string
              bootMode:
                description: |-
                  BootMode is UEFI or Legacy. It is asked of the BMC for each run, and kept for the
                  installed OS. The default is the server's own.
                enum:
                - UEFI
                - Legacy
                type: string
              cleaning:
                description: Cleaning says what is erased when the host is released.
                properties:
                  mode:
                    default: OSDisk
                    description: |-
                      Mode is OSDisk for every byte of the disk that the OS was written to, Metadata for
                      the tables and signatures of all local disks, Full for every byte of all local
                      disks, or Disabled. It is OSDisk also when spec.cleaning is absent.
                    enum:
                    - OSDisk
                    - Metadata
                    - Full
                    - Disabled
                    type: string
                  request:
                    description: |-
                      Request is any text. A new value erases a free host, or tries a failed erase again.
                      It is only recorded on a host that is claimed, being erased or seen for the first time.
                    maxLength: 253
                    type: string
                type: object
              consumerPool:
                description: 'ConsumerPool is the original Beskar7''s, and is refused:
                  there are no host pools.'
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: host pools (consumerPool) are not supported; register the
                    host in its machines' namespace, and choose it with hostSelector
                  rule: size(self) == 0
              consumerRef:
                description: |-
                  ConsumerRef names the Beskar7Machine that has claimed the host. The
                  machine controller writes it.
                properties:
                  apiVersion:
                    description: API version of the referent.
                    type: string
                  fieldPath:
                    description: |-
                      If referring to a piece of an object instead of an entire object, this string
                      should contain a valid JSON/Go field access statement, such as desiredState.manifest.containers[2].
                      For example, if the object reference is to a container within a pod, this would take on a value like:
                      "spec.containers{name}" (where "name" refers to the name of the container that triggered
                      the event) or if no container name is specified "spec.containers[2]" (container with
                      index 2 in this pod). This syntax is chosen only to have some well-defined way of
                      referencing a part of an object.
                    type: string
                  kind:
                    description: |-
                      Kind of the referent.
                      More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
                    type: string
                  name:
                    description: |-
                      Name of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                    type: string
                  namespace:
                    description: |-
                      Namespace of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/
                    type: string
                  resourceVersion:
                    description: |-
                      Specific resourceVersion to which this reference is made, if any.
                      More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#concurrency-control-and-consistency
                    type: string
                  uid:
                    description: |-
                      UID of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              inspection:
                description: Inspection asks for a report from a host that no machine
                  has claimed.
                properties:
                  request:
                    description: |-
                      Request is any text. A new value boots a free host, stores its report and powers it
                      off, without writing a disk. On a claimed host it is only recorded.
                    maxLength: 253
                    type: string
                type: object
              maintenance:
                description: |-
                  Maintenance keeps the host from being claimed. Its present machine runs on,
                  and can be released.
                type: boolean
              networkDataSecretRef:
                description: |-
                  NetworkDataSecretRef names a Secret whose key networkData is the OS's cloud-init
                  network-config. Its network-data-host annotation must name this host. It wins
                  over the machine's network.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              reboot:
                description: Reboot asks for a restart of a provisioned host.
                properties:
                  mode:
                    default: Graceful
                    description: Mode is Graceful, which asks the OS to restart and
                      never forces it, or Hard, which resets the server.
                    enum:
                    - Graceful
                    - Hard
                    type: string
                  request:
                    description: |-
                      Request is any text. A new value restarts a Ready host into its disk once, or switches it
                      on. It is only recorded on any other host, and on one that is seen for the first time.
                    maxLength: 253
                    type: string
                type: object
              redfishConnection:
                description: RedfishConnection says where the BMC is and how to log
                  in to it.
                properties:
                  address:
                    description: |-
                      Address is the BMC's URL. Where the BMC manages several systems, the path
                      picks one, as in https://192.0.2.10/redfish/v1/Systems/2.
                    pattern: ^https?://([a-zA-Z0-9.-]+|\[[0-9a-fA-F:.]+\])(:[0-9]+)?(/.*)?$
                    type: string
                  caBundleSecretRef:
                    description: |-
                      CABundleSecretRef names a Secret whose ca.crt, or else tls.crt, holds the
                      only authorities trusted for this BMC, or the BMC's own certificate, whose
                      names and dates are then not checked. The credentials Secret must name it
                      in its bmc-ca-secret annotation.
                    type: string
                  credentialsSecretRef:
                    description: |-
                      CredentialsSecretRef names a Secret in the host's namespace with the keys
                      username and password. Its bmc-addresses annotation must list the address.
                    minLength: 1
                    type: string
                  insecureSkipVerify:
                    default: false
                    description: |-
                      InsecureSkipVerify accepts any certificate from the BMC. The credentials
                      Secret must allow it with its bmc-insecure-transport annotation.
                    type: boolean
                required:
                - address
                - credentialsSecretRef
                type: object
              rootDeviceHints:
                description: |-
                  RootDeviceHints describe the disk to overwrite, with Metal3's fields and
                  rules. They win over the machine's targetDisk.
                properties:
                  deviceName:
                    description: DeviceName is a name such as /dev/sda or /dev/disk/by-path/NAME.
                    pattern: ^(/dev/(disk/by-path/)?[^/]+)?$
                    type: string
                  hctl:
                    description: HCTL is the SCSI address, such as 0:0:0:0.
                    type: string
                  minSizeGigabytes:
                    description: MinSizeGigabytes is its least size, in GiB.
                    minimum: 0
                    type: integer
                  model:
                    description: Model is a part of the disk's model name.
                    type: string
                  rotational:
                    description: Rotational is true for a spinning disk, and false
                      for a solid-state one.
                    type: boolean
                  serialNumber:
                    description: SerialNumber is the disk's own.
                    type: string
                  vendor:
                    description: Vendor is a part of its vendor's name.
                    type: string
                  wwn:
                    description: WWN is its World Wide Name.
                    type: string
                  wwnVendorExtension:
                    description: WWNVendorExtension is the extension alone.
                    type: string
                  wwnWithExtension:
                    description: WWNWithExtension is that name followed by the vendor's
                      extension.
                    type: string
                type: object
              virtualMedia:
                description: VirtualMedia has the settings of that boot method. None
                  is required.
                properties:
                  transport:
                    description: |-
                      Transport is how the BMC fetches the medium: HTTPS, the default, or HTTP. The
                      credentials Secret must allow HTTP with its bmc-insecure-media annotation.
                    enum:
                    - HTTPS
                    - HTTP
                    type: string
                type: object
            required:
            - redfishConnection
            type: object
          status:
            description: PhysicalHostStatus is what is known of a server. Only the
              host controller writes it.
            properties:
              addresses:
                description: |-
                  Addresses are the server's IP addresses, from the BMC or, if that lists no
                  usable one, from the inspection report.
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
              bootstrap:
                description: |-
                  Bootstrap mirrors the host's token Secret. It authenticates nothing, and may
                  lag while the state is InUse.
                properties:
                  bootNonceConsumedAt:
                    description: |-
                      BootNonceConsumedAt is when a boot script was first fetched with the nonce
                      that BootNonceConsumedHash hashes.
                    format: date-time
                    type: string
                  bootNonceConsumedClientHash:
                    description: BootNonceConsumedClientHash is the HMAC of that client's
                      address, keyed by the nonce.
                    type: string
                  bootNonceConsumedHash:
                    description: BootNonceConsumedHash is the hash of the nonce that
                      was last used.
                    type: string
                  bootNonceExpiresAt:
                    description: BootNonceExpiresAt is when the nonce stops working.
                    format: date-time
                    type: string
                  bootNonceHash:
                    description: BootNonceHash is the hash of the boot nonce.
                    type: string
                  expiresAt:
                    description: ExpiresAt is when the token stops working.
                    format: date-time
                    type: string
                  issuedAt:
                    description: IssuedAt is when the token was made.
                    format: date-time
                    type: string
                  tokenHash:
                    description: TokenHash is the hash of the bearer token.
                    type: string
                  url:
                    description: URL is where the inspector fetches the bootstrap
                      data.
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              cleaning:
                description: Cleaning follows spec.cleaning.request, and an erase
                  that is under way.
                properties:
                  lastProgressAt:
                    description: LastProgressAt is when that erase last got further.
                      Its timeout counts from then.
                    format: date-time
                    type: string
                  observedRequest:
                    description: ObservedRequest is the last spec.cleaning.request
                      that was seen.
                    type: string
                  startedAt:
                    description: StartedAt is when the server was booted for the erase
                      that is under way.
                    format: date-time
                    type: string
                type: object
              conditions:
                description: |-
                  Conditions are RedfishConnectionReady, HostAvailable and HostInspected; HostCleaned
                  from an erase, or the debt of one, until the next claim; HostRebooted likewise from a
                  request for a reboot; NetworkDataReady while
                  there is a networkDataSecretRef; and ServerIdentified while that is False.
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
              deployingTimestamp:
                description: DeployingTimestamp is when the deployment timeout began
                  to run.
                format: date-time
                type: string
              errorMessage:
                description: ErrorMessage says why the state is Error.
                type: string
              failureCause:
                description: |-
                  FailureCause is what the inspector's failure in ErrorMessage was due to: Host,
                  Image, BootstrapData or Configuration.
                type: string
              hardwareDetails:
                description: HardwareDetails is what the BMC says about the server.
                properties:
                  ipAddresses:
                    description: |-
                      IPAddresses are those that the BMC lists for these interfaces. A client at
                      one of them is given no other host's boot script.
                    items:
                      type: string
                    type: array
                  macAddresses:
                    description: |-
                      MACAddresses are those of the system's Ethernet interfaces, in lower case
                      with colons.
                    items:
                      type: string
                    type: array
                  manufacturer:
                    description: Manufacturer is the system's maker.
                    type: string
                  model:
                    description: Model is the maker's name for the system.
                    type: string
                  serialNumber:
                    description: SerialNumber is compared with the one in the inspection
                      report.
                    type: string
                  sku:
                    description: SKU is a product number, or on Dell the service tag.
                    type: string
                  status:
                    description: HardwareStatus is the Redfish Status of a system.
                    properties:
                      health:
                        description: 'Health is that of the system itself: OK, Warning
                          or Critical.'
                        type: string
                      healthRollup:
                        description: HealthRollup is the health of the system and
                          its parts together.
                        type: string
                      state:
                        description: State is the Redfish State, such as Enabled.
                        type: string
                    type: object
                  uuid:
                    description: UUID is the system's.
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              hardwareSummary:
                description: HardwareSummary sums up that report, for kubectl get.
                properties:
                  cores:
                    description: Cores counts the physical cores of all processors.
                    format: int64
                    type: integer
                  disks:
                    description: Disks has their sizes, such as 480GB,4x8000GB.
                    type: string
                  memory:
                    description: Memory is the size of all modules, such as 256GiB.
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              inspection:
                description: Inspection follows spec.inspection.request.
                properties:
                  observedRequest:
                    description: ObservedRequest is the last spec.inspection.request
                      that has been dealt with.
                    type: string
                  startedAt:
                    description: StartedAt is when the server was booted for the inspection
                      that is under way.
                    format: date-time
                    type: string
                type: object
              inspectionPhase:
                description: InspectionPhase is Booting, Complete or Timeout. A release
                  clears it.
                type: string
              inspectionReport:
                description: InspectionReport is the inspector's last report. It outlasts
                  a release.
                properties:
                  biosDrive:
                    description: |-
                      BIOSDrive counts the drives that a BIOS has before that disk. It is set only if
                      one of them has a partition table and no OS, so that to start it would hang.
                    format: int32
                    type: integer
                  bootMACAddress:
                    description: BootMACAddress is that of the NIC which the inspector
                      brought up.
                    type: string
                  bootModeDetected:
                    description: BootModeDetected is "UEFI" or "Legacy".
                    type: string
                  contractVersion:
                    description: ContractVersion is the version of this contract that
                      the inspector speaks, such as v4.5.
                    type: string
                  cpus:
                    description: CPUs has an entry for each processor package.
                    items:
                      description: CPU is one processor package.
                      properties:
                        cores:
                          description: Cores counts its physical cores.
                          format: int32
                          type: integer
                        frequency:
                          description: Frequency is its clock rate, with a unit.
                          type: string
                        id:
                          description: ID tells the package from the others.
                          type: string
                        model:
                          description: Model is its product name.
                          type: string
                        threads:
                          description: Threads counts the threads of all its cores.
                          format: int32
                          type: integer
                        vendor:
                          description: Vendor is its maker.
                          type: string
                      type: object
                    type: array
                  disks:
                    description: Disks has an entry for each whole disk.
                    items:
                      description: Disk is one whole disk.
                      properties:
                        contents:
                          description: 'Contents says what is on it, such as "GPT:
                            vfat, ext4" or "blank".'
                          type: string
                        model:
                          description: Model is its product name.
                          type: string
                        name:
                          description: Name is the kernel's, and may differ at the
                            next boot.
                          type: string
                        serialNumber:
                          description: SerialNumber is the disk's own.
                          type: string
                        shared:
                          description: Shared is true of storage that other servers
                            may use too, such as a Fibre Channel volume.
                          type: boolean
                        sizeGB:
                          description: SizeGB is in decimal gigabytes.
                          format: int32
                          type: integer
                        stableNames:
                          description: StableNames are its paths under /dev/disk/by-id
                            and /dev/disk/by-path.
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
                    type: array
                  features:
                    description: Features are what the inspector can do beyond the
                      original's, such as "disk-choice".
                    items:
                      type: string
                    type: array
                  firmwareVersion:
                    description: FirmwareVersion is that of the BIOS or UEFI.
                    type: string
                  installID:
                    description: InstallID is the random mark that it will leave on
                      that disk, by which an erase knows the install.
                    type: string
                  manufacturer:
                    description: Manufacturer is the maker of the server, by its firmware.
                    type: string
                  memory:
                    description: Memory has an entry for each module.
                    items:
                      description: Memory is one memory module.
                      properties:
                        capacity:
                          description: Capacity carries its unit, as in "32GiB" or
                            "512MiB".
                          type: string
                        id:
                          description: ID names its slot.
                          type: string
                        speed:
                          description: Speed is its transfer rate, with a unit.
                          type: string
                        type:
                          description: Type is its technology, such as DDR4.
                          type: string
                      type: object
                    type: array
                  model:
                    description: Model is the product name, by its firmware.
                    type: string
                  nics:
                    description: NICs has an entry for each network interface.
                    items:
                      description: NIC is one network interface.
                      properties:
                        driver:
                          description: Driver is the kernel's driver for it.
                          type: string
                        ipAddresses:
                          description: IPAddresses are those that it had during the
                            inspection.
                          items:
                            type: string
                          type: array
                        macAddress:
                          description: MACAddress is compared with those that the
                            BMC lists.
                          type: string
                        name:
                          description: Name is the kernel's.
                          type: string
                        speed:
                          description: Speed is that of its link, with a unit.
                          type: string
                      type: object
                    type: array
                  secureBoot:
                    description: SecureBoot says whether the firmware enforced Secure
                      Boot at this boot. It is unset if the inspector does not say.
                    type: boolean
                  serialNumber:
                    description: SerialNumber is the system's, and is compared with
                      the one that the BMC gives.
                    type: string
                  systemUUID:
                    description: SystemUUID is the firmware's, and is compared with
                      the one that the BMC gives.
                    type: string
                  targetDisk:
                    description: TargetDisk is the name of the disk that the inspector
                      will write.
                    type: string
                  targetDiskError:
                    description: TargetDiskError says why it will write none.
                    type: string
                  timestamp:
                    description: Timestamp is when the manager received the report.
                    format: date-time
                    type: string
                required:
                - timestamp
                type: object
                x-kubernetes-map-type: atomic
              inspectionTimestamp:
                description: InspectionTimestamp is when the inspection timeout began
                  to run.
                format: date-time
                type: string
              lastRun:
                description: |-
                  LastRun has the changes of state since the host's last claim, erase or inspection
                  began. Of more than 8, the first and the latest are kept.
                items:
                  description: RunStep is a change of a host's state.
                  properties:
                    reason:
                      description: Reason is that of the change's event, such as Claimed
                        or Provisioned.
                      type: string
                    state:
                      description: State is the one that the host entered.
                      type: string
                    time:
                      description: Time is when it did.
                      format: date-time
                      type: string
                  required:
                  - reason
                  - state
                  - time
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              observedPowerState:
                description: ObservedPowerState is the Redfish PowerState, such as
                  On or Off.
                type: string
              osDisk:
                description: OSDisk is the disk that holds the OS, while the state
                  is Ready.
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
              ready:
                description: Ready is false in the states Cleaning and Error, and
                  true in the others.
                type: boolean
              reboot:
                description: Reboot follows spec.reboot.request.
                properties:
                  earlierRequests:
                    description: EarlierRequests are the values before that one, latest
                      first. None of them counts as new.
                    items:
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  machineUID:
                    description: MachineUID is that of the Beskar7Machine that held
                      the host when the request was seen.
                    type: string
                  mode:
                    description: Mode is that of the request.
                    enum:
                    - Graceful
                    - Hard
                    type: string
                  observedRequest:
                    description: ObservedRequest is the last spec.reboot.request that
                      was seen.
                    type: string
                  requestedAt:
                    description: RequestedAt is when the request was made. It lapses
                      two minutes later.
                    format: date-time
                    type: string
                  sentAt:
                    description: SentAt is when the restart was sent to the BMC.
                    format: date-time
                    type: string
                  wasOff:
                    description: WasOff means that the server was off then. Unlike
                      a restart, a power-on is finished after a crash.
                    type: boolean
                type: object
              secureBoot:
                description: |-
                  SecureBoot says whether Secure Boot is on, according to the BMC or else the
                  last report. It is absent if neither says.
                type: boolean
              state:
                description: State is Available, InUse, Inspecting, Deploying, Ready,
                  Cleaning or Error.
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: rootDeviceHints cannot change while the host is Inspecting or Deploying,
            because it has been started with them; wait for the run to end, or delete
            its Machine
          rule: '!(has(oldSelf.spec) && has(oldSelf.spec.consumerRef) && has(oldSelf.status)
            && has(oldSelf.status.state) && (oldSelf.status.state == ''Deploying''
            || oldSelf.status.state == ''Inspecting'' && !(has(oldSelf.status.inspectionPhase)
            && oldSelf.status.inspectionPhase == ''Complete''))) || has(self.spec)
            && (has(self.spec.rootDeviceHints) ? has(oldSelf.spec.rootDeviceHints)
            && self.spec.rootDeviceHints == oldSelf.spec.rootDeviceHints : !has(oldSelf.spec.rootDeviceHints))'
    served: true
    storage: true
    subresources:
      status: {}
