name: bmc-killed-mid-deploy
description: The deploy finishes although the BMC dies halfway through it.
steps:
  - hold: {host: host-0, percent: 50}        # the image server will stop here
  - provision: {machine: m1, host: host-0}
  - wait: {host: host-0, held: true}
  - fault: {kind: bmc-kill, host: host-0}
  - wait: {host: host-0, condition: RedfishConnectionReady, reason: BMCUnreachable, within: 60s}
  - expect: {host: host-0, state: Deploying}
  - resume: {host: host-0}
  - wait: {host: host-0, state: Ready, within: 3m}
  - wait: {host: host-0, os: m1}             # with its BMC still dead
  - heal: {host: host-0}
  - wait: {host: host-0, condition: RedfishConnectionReady, status: True, within: 60s}
  - expect: {host: host-0, boots: 2, inspections: 1, os: m1}   # one boot to inspect, one into the OS
  - release: {machine: m1}
  - wait: {host: host-0, state: Available, power: Off}
