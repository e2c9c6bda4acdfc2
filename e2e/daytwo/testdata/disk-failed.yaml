description: The inspector hangs on a VM's failed disk, and provisions the VM when that is back.
steps:
  - manager: {inspectionTimeout: 90s, deploymentTimeout: 90s}
  - fault: {kind: disk-failed, host: host-0}
  - provision: {machine: unlucky, host: host-0}
  - wait: {machine: unlucky, phase: Failed, within: 5m}
  - expect: {host: host-0, inspections: 1, disk: unbootable}
  - heal: {host: host-0}
  - power: {host: host-0, action: off}
  - release: {machine: unlucky}
  - provision: {machine: lucky, host: host-0, spec: {targetDisk: /dev/vda}}
  - wait: {host: host-0, os: lucky, within: 5m}
