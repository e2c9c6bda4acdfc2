name: hardware-too-small
description: A server that misses the hardware requirements keeps its disk, and never gets the bootstrap data.
steps:
  - checksum: {host: host-1}
  - provision: {machine: demanding, host: host-1, minMemoryGB: 4096}
  - wait: {machine: demanding, phase: Failed, condition: InfrastructureReady, reason: HardwareRequirementsNotMet}
  - wait: {host: host-1, console: no bootstrap data yet}   # the inspector has asked, and was refused
  - expect: {host: host-1, inspections: 1, bootstrapServed: false, downloads: 0, disk: unchanged}
  - release: {machine: demanding}
  - wait: {host: host-1, state: Available, power: Off}
  - expect: {host: host-1, bootstrapServed: false, downloads: 0, freeBoots: 0, disk: unchanged}
