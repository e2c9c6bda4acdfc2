name: bmc-down-before-boot
description: A machine waits for a BMC that is down, and goes on by itself when it is back.
steps:
  - provision: {machine: patient, host: host-1, bootstrap: false}   # claims the host, but cannot boot it yet
  - wait: {host: host-1, state: InUse}
  - fault: {kind: bmc-kill, host: host-1}
  - provision: {machine: patient, host: host-1}
  - wait: {host: host-1, state: Error, condition: RedfishConnectionReady, reason: BMCUnreachable}
  - wait: {machine: patient, condition: InfrastructureReady, reason: WaitingForBMC}
  - expect: {host: host-1, power: Off, boots: 0}

  - heal: {host: host-1}
  - wait: {host: host-1, state: Ready, os: patient}
  - expect: {host: host-1, inspections: 1}
