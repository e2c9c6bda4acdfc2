name: manager-killed-mid-deploy
description: A new manager finishes the run of one that was killed, with no second boot.
steps:
  - hold: {host: host-0, percent: 50}
  - provision: {machine: orphaned, host: host-0}
  - wait: {host: host-0, held: true, state: Deploying}
  - fault: {kind: manager-kill}
  - resume: {host: host-0}                   # the server is done before there is a new leader
  - wait: {machine: orphaned, phase: Provisioned}
  - wait: {host: host-0, state: Ready, os: orphaned}
  - expect: {host: host-0, boots: 2, inspections: 1}
