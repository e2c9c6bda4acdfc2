name: data-disk
description: A server whose smaller disk holds a file system is provisioned with no targetDisk. The data stay, and the OS boots.
steps:
  # From here on, one changed byte on that disk breaks an invariant.
  - fault: {kind: data-disk, host: host-2}
  - hold: {host: host-2, percent: 100}
  - provision: {machine: careful, host: host-2}
  - wait: {host: host-2, state: Deploying, held: true}
  - expect: {host: host-2, console: DATA}   # the label of the file system, which the inspector has found
  - resume: {host: host-2}
  - wait: {host: host-2, state: Ready, os: careful}
  - wait: {machine: careful, phase: Provisioned}
  - expect: {host: host-2, inspections: 1, disk: bootable}
  - release: {machine: careful}
  - wait: {host: host-2, state: Available, power: Off}
