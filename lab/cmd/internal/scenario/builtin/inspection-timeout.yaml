name: inspection-timeout
description: A server that never reports fails its machine. The error outlasts a BMC outage, and ends with the release.
steps:
  - manager: {inspectionTimeout: 5s, bmcPollInterval: 2s}
  - fault: {kind: link-down, host: host-1}
  - provision: {machine: silent, host: host-1}
  - wait: {machine: silent, phase: Failed, condition: InfrastructureReady, reason: InspectionTimedOut}
  - wait: {host: host-1, state: Error, message: Inspection timed out}

  - fault: {kind: bmc-kill, host: host-1}
  - wait: {host: host-1, condition: RedfishConnectionReady, reason: BMCUnreachable}
  - expect: {host: host-1, state: Error, message: Inspection timed out}
  - heal: {host: host-1, kind: bmc-kill}
  - wait: {host: host-1, condition: RedfishConnectionReady, status: True}
  - expect: {host: host-1, state: Error, message: Inspection timed out, boots: 1, inspections: 0}
  - expect: {machine: silent, phase: Failed, condition: InfrastructureReady, reason: InspectionTimedOut}

  - release: {machine: silent}
  - wait: {host: host-1, state: Available, power: Off}
  - heal: {host: host-1}
  - manager: {}                              # its usual timeouts again
  - provision: {machine: heard, host: host-1}
  - wait: {host: host-1, state: Ready, os: heard}
