name: deployment-timeout
description: A deploy that never ends fails its machine. The failure outlasts a BMC outage, and the host works after the release.
steps:
  - manager: {deploymentTimeout: 15s, bmcPollInterval: 2s}
  - hold: {host: host-2, percent: 50}
  - provision: {machine: endless, host: host-2}
  - wait: {machine: endless, phase: Failed, condition: InfrastructureReady, reason: DeploymentTimedOut}

  - fault: {kind: bmc-kill, host: host-2}
  - wait: {host: host-2, condition: RedfishConnectionReady, reason: BMCUnreachable}
  - expect: {machine: endless, phase: Failed, condition: InfrastructureReady, reason: DeploymentTimedOut}
  - heal: {host: host-2}
  - wait: {host: host-2, condition: RedfishConnectionReady, status: True}
  - expect: {machine: endless, phase: Failed, condition: InfrastructureReady, reason: DeploymentTimedOut}
  - expect: {host: host-2, state: Deploying, boots: 1}

  - release: {machine: endless}
  - wait: {host: host-2, state: Available, power: Off}
  - resume: {host: host-2}
  - manager: {}                              # its usual timeouts again
  - provision: {machine: timely, host: host-2}
  - wait: {host: host-2, state: Ready, os: timely}
