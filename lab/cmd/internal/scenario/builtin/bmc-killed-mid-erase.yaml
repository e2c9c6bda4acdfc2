name: bmc-killed-mid-erase
description: An erase finishes although the BMC dies halfway through it, and the host is free once the BMC confirms that it is off.
steps:
  - provision: {machine: leaving, host: host-1}
  - wait: {host: host-1, state: Ready, os: leaving}
  - fault: {kind: erase-stall, host: host-1}
  - release: {machine: leaving}
  - wait: {machine: leaving, gone: true}     # it does not wait for the erase
  - wait: {host: host-1, state: Cleaning, eraseStalled: true, disk: nonblank}

  - fault: {kind: bmc-kill, host: host-1}
  - wait: {host: host-1, condition: RedfishConnectionReady, reason: BMCUnreachable, within: 60s}
  - expect: {host: host-1, state: Cleaning, condition: HostCleaned, reason: CleaningInProgress}
  - heal: {kind: erase-stall, host: host-1}
  - wait: {host: host-1, disk: blank, power: Off}   # with its BMC still dead
  - expect: {host: host-1, state: Cleaning}

  - heal: {kind: bmc-kill, host: host-1}
  - wait: {host: host-1, state: Available, condition: HostCleaned, status: True}
  - expect: {host: host-1, power: Off, erases: 1, freeBoots: 1, boots: 2, inspections: 1}
