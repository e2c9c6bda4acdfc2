# The provider rightly obeys a machine that names the data disk.
steps:
  - fault: {kind: data-disk, host: sim-56}
  - provision: {machine: careless, host: sim-56, bootstrap: false}
  - apply:
      manifest:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: Beskar7Machine
        metadata: {name: careless}
        spec: {targetDisk: /dev/vdb}
  - provision: {machine: careless, host: sim-56}
  - wait: {host: sim-56, boots: 99, within: 1m}
