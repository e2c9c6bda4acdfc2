name: reboot
description: Each request restarts a provisioned server once, also one that hangs. In maintenance it is not claimed again.
steps:
  - provision: {machine: steady, host: host-0}
  - wait: {host: host-0, state: Ready, os: steady}
  - wait: {machine: steady, phase: Provisioned}
  - checksum: {host: host-0}

  - power: {host: host-0, action: reboot}    # your own reboot is none of the provider's business
  - wait: {host: host-0, boots: 3, os: steady}

  - fault: {kind: os-hang, host: host-0}
  - reboot: {host: host-0, mode: Hard}
  - wait: {host: host-0, condition: HostRebooted, status: True, boots: 4, os: steady}

  - power: {host: host-0, action: off}
  - reboot: {host: host-0}                   # a server that is off is switched on
  - wait: {host: host-0, condition: HostRebooted, status: True, boots: 5, os: steady}
  - expect: {host: host-0, state: Ready, inspections: 1, disk: unchanged}

  - maintenance: {host: host-0}              # its machine can still be released
  - release: {machine: steady}
  - wait: {host: host-0, state: Available, power: Off, boots: 5}
  - provision: {machine: next, host: host-0}
  - wait: {machine: next, condition: PhysicalHostAssociated, status: False, message: maintenance}
  - maintenance: {host: host-0, enabled: false}
  - wait: {host: host-0, state: Ready, os: next}
