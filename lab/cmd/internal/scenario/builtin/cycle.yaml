name: cycle
description: A server is provisioned, released and erased. In between, a network boot sends it to its disk, unwiped.
steps:
  - provision: {machine: plain, host: host-0}
  - wait: {host: host-0, state: Ready, os: plain}
  - wait: {machine: plain, phase: Provisioned}
  - expect: {host: host-0, boots: 2, inspections: 1, downloads: 1, bootstrapServed: true, disk: bootable}

  - checksum: {host: host-0}
  - netboot: {host: host-0}
  - wait: {host: host-0, netbooted: true, os: plain}
  - expect: {host: host-0, state: Ready, boots: 3, inspections: 1, downloads: 1, disk: unchanged}

  - release: {machine: plain}
  - wait: {host: host-0, state: Available, power: Off}
  - wait: {machine: plain, gone: true}
  - expect: {host: host-0, condition: HostCleaned, status: True, disk: blank, erases: 1, boots: 3, inspections: 1}
