name: apiserver-down-mid-deploy
description: A server that finishes its deploy while the API server is down is heard afterwards, with no second boot.
steps:
  - hold: {host: host-0, percent: 50}
  - provision: {machine: unheard, host: host-0}
  - wait: {host: host-0, held: true, state: Deploying}
  - fault: {kind: apiserver-down}
  - resume: {host: host-0}
  - wait: {host: host-0, console: the digest matches}
  - wait: {host: host-0, console: trying again in 5s}   # by now, five tries to say so have failed
  - heal: {kind: apiserver-down}
  - wait: {machine: unheard, phase: Provisioned}
  - wait: {host: host-0, state: Ready, os: unheard}
  - expect: {host: host-0, boots: 2, inspections: 1}
