name: bmc-killed-with-medium
description: A BMC dies while it has a medium mounted. The run ends all the same, and once the BMC is back nothing is left inserted.
steps:
  - bootMethod: {host: host-2, method: VirtualMedia}
  - provision: {machine: mounted, host: host-2}
  - wait: {host: host-2, state: Ready, os: mounted, medium: false, within: 5m}
  - fault: {kind: erase-stall, host: host-2}
  - release: {machine: mounted}
  - wait: {host: host-2, state: Cleaning, eraseStalled: true, medium: true, netbooted: false, within: 5m}

  - fault: {kind: bmc-kill, host: host-2}
  - wait: {host: host-2, condition: RedfishConnectionReady, reason: BMCUnreachable, within: 60s}
  - heal: {kind: erase-stall, host: host-2}
  - wait: {host: host-2, disk: blank, power: Off}
  - expect: {host: host-2, medium: true}     # the eject is owed

  - heal: {kind: bmc-kill, host: host-2}
  - wait: {host: host-2, state: Available, condition: HostCleaned, status: True, medium: false}
  - expect: {host: host-2, power: Off, boots: 2, inspections: 1, freeBoots: 1, erases: 1}
