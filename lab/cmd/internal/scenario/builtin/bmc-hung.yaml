name: bmc-hung
description: A BMC that never answers does not hold up another host.
steps:
  - provision: {machine: stalled, host: host-1, bootstrap: false}
  - provision: {machine: unhindered, host: host-0, bootstrap: false}
  - wait: {host: host-1, state: InUse}
  - wait: {host: host-0, state: InUse}            # Cluster API has done its part, which is not timed
  - fault: {kind: bmc-blackhole, host: host-1}
  - provision: {machine: stalled, host: host-1}   # its boot command now hangs, for 30 s at a time

  - provision: {machine: unhindered, host: host-0}
  - wait: {host: host-0, power: On, within: 25s}  # sooner than that command gives up
  - wait: {host: host-0, state: Ready, os: unhindered}
  - wait: {machine: stalled, condition: InfrastructureReady, reason: WaitingForBMC}
  - expect: {host: host-1, condition: RedfishConnectionReady, reason: BMCUnreachable, boots: 0}

  - release: {machine: stalled, force: true}
  - wait: {machine: stalled, gone: true}
