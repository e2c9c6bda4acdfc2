name: faults
description: The provider feels each fault of a simulated BMC, and a pulled cable stops a simulated host.
steps:
  - fault: {kind: bmc-kill, host: sim-1}
  - provision: {machine: bmc-kill, host: sim-1}
  - fault: {kind: bmc-errors, host: sim-2}
  - provision: {machine: bmc-errors, host: sim-2}
  - fault: {kind: bmc-password, host: sim-3}
  - provision: {machine: bmc-password, host: sim-3}
  - fault: {kind: bmc-cert, host: sim-4}
  - provision: {machine: bmc-cert, host: sim-4}
  - fault: {kind: bmc-redirect, host: sim-5}
  - provision: {machine: bmc-redirect, host: sim-5}
  - fault: {kind: link-down, host: sim-6}
  - provision: {machine: link-down, host: sim-6}
  - hold: {host: sim-7, percent: 50}
  - provision: {machine: unplugged, host: sim-7}
  - wait: {host: sim-7, held: true}
  - fault: {kind: link-down, host: sim-7}
  - resume: {host: sim-7}

  - wait: {host: sim-1, condition: RedfishConnectionReady, reason: BMCUnreachable, boots: 0}
  - wait: {host: sim-2, condition: RedfishConnectionReady, message: HTTP 500, boots: 0}
  - wait: {host: sim-3, condition: RedfishConnectionReady, message: "401", boots: 0}
  - wait: {host: sim-4, condition: RedfishConnectionReady, message: certificate, boots: 0}
  - wait: {host: sim-5, condition: RedfishConnectionReady, message: points to another, boots: 0}
  - wait: {host: sim-6, state: Inspecting, power: On, netbooted: false}
  - provision: {machine: plugged, host: sim-8}
  - wait: {host: sim-8, state: Ready, os: plugged}
  - expect: {host: sim-7, state: Deploying, disk: unbootable}

  - heal: {}
  - wait: {host: sim-1, state: Ready, os: bmc-kill, inspections: 1}
  - wait: {host: sim-2, state: Ready, os: bmc-errors, inspections: 1}
  - wait: {host: sim-3, state: Ready, os: bmc-password, inspections: 1}
  - wait: {host: sim-4, state: Ready, os: bmc-cert, inspections: 1}
  - wait: {host: sim-5, state: Ready, os: bmc-redirect, inspections: 1}
  - wait: {host: sim-6, state: Ready, os: link-down, inspections: 1}
  - wait: {host: sim-7, state: Ready, os: unplugged, inspections: 1}
  - expect: {decoyRequests: 0}
