name: image-corrupt
description: An image with one wrong byte fails the machine at once, and leaves nothing on the disk that could boot.
steps:
  - fault: {kind: image-corrupt, host: host-1}
  - provision: {machine: spoiled, host: host-1}
  - wait: {host: host-1, downloads: 1}
  - wait: {machine: spoiled, phase: Failed, condition: InfrastructureReady, reason: DeploymentFailed, message: digest mismatch, within: 60s}
  - expect: {host: host-1, state: Error, boots: 1, disk: unbootable}
  - release: {machine: spoiled}
  - wait: {host: host-1, state: Available, power: Off}
