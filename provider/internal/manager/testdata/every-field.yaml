# Every field of a spec in the original Beskar7's API, but for host pools.
# No Secret exists and no machine has an owner, so nothing is dialled.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: PhysicalHost
metadata: {name: every-field}
spec:
  redfishConnection:
    address: https://127.0.0.1:1/redfish/v1/Systems/1
    credentialsSecretRef: absent
    insecureSkipVerify: false
    caBundleSecretRef: absent
  networkDataSecretRef: absent
  cleaning: {mode: Metadata, request: "1"}
  consumerRef:
    apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
    kind: Beskar7Machine
    name: every-field
    namespace: elsewhere
    uid: 00000000-0000-0000-0000-000000000001
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Beskar7Machine
metadata: {name: every-field}
spec:
  providerID: b7://elsewhere/every-field
  inspectionImageURL: http://127.0.0.1:1/inspector
  targetImageURL: http://127.0.0.1:1/os.raw
  targetImageDigest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  targetDisk: /dev/disk/by-id/wwn-0x5
  staticIP: "127.0.0.5::127.0.0.1:8:127.0.0.53"
  hardwareRequirements: {minCPUCores: 4, minMemoryGB: 8, minDiskGB: 100, matchAt: Claim}
  hostSelector:
    matchLabels: {rack: "1"}
    matchExpressions: [{key: role, operator: In, values: [worker]}]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Beskar7MachineTemplate
metadata: {name: every-field}
spec:
  template:
    metadata: {labels: {a: b}, annotations: {c: d}}
    spec:
      inspectionImageURL: http://127.0.0.1:1/inspector
      targetImageURL: http://127.0.0.1:1/os.raw
      targetImageDigestURL: https://127.0.0.1:1/SHA256SUMS
      hardwareRequirements: {minCPUCores: 4, matchAt: Inspection}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Beskar7Cluster
metadata: {name: every-field}
spec:
  controlPlaneEndpoint: {host: 127.0.0.200, port: 6443}
  setNodeProviderID: true
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Beskar7ClusterTemplate
metadata: {name: every-field}
spec:
  template:
    metadata: {labels: {a: b}, annotations: {c: d}}
    spec:
      controlPlaneEndpoint: {host: api.localhost, port: 443}
      setNodeProviderID: true
