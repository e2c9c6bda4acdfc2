name: bmc-down-at-release
description: Deleting a machine finishes although its BMC is down, at once with force-release, and else after two minutes with the power-off and the erase owed.
steps:
  - provision: {machine: forced, host: host-2}
  - wait: {host: host-2, state: Ready, os: forced}
  - fault: {kind: bmc-kill, host: host-2}
  - release: {machine: forced, force: true}
  - wait: {machine: forced, gone: true, within: 60s}
  - wait: {host: host-2, condition: HostAvailable, status: True, power: On}   # nothing could switch it off
  - expect: {host: host-2, condition: HostCleaned, reason: CleaningOwed}       # its next machine's run erases it
  - heal: {host: host-2}

  - provision: {machine: unforced, host: host-2}
  - wait: {host: host-2, state: Ready, os: unforced}
  - fault: {kind: bmc-kill, host: host-2}
  - release: {machine: unforced}
  - wait: {machine: unforced, condition: InfrastructureReady, reason: Deleting}   # it gives the BMC time
  - wait: {machine: unforced, gone: true, within: 3m}
  - wait: {host: host-2, state: Error, condition: HostAvailable, status: True, power: On}
  - expect: {host: host-2, state: Cleaning, condition: HostCleaned, reason: CleaningPending}   # the erase waits for the BMC
  - heal: {host: host-2}
  - wait: {host: host-2, state: Available, power: Off, disk: blank}   # the pending power-off is sent, and the erase follows
