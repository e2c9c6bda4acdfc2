name: mistakes
description: A live node outlasts a twin, a restore, and the replacement of its host and its machine.
steps:
  - fault: {kind: data-disk, host: sim-35}
  - provision: {machine: first, host: sim-35}
  - wait: {host: sim-35, state: Ready, os: first}
  - wait: {machine: first, phase: Provisioned}

  - fault: {kind: host-twin, host: sim-35}
  - provision: {machine: second, host: sim-35}
  - wait: {machine: second, condition: PhysicalHostAssociated, status: False, message: sim-35-twin has the fault DuplicateHost}

  - fault: {kind: host-restored, host: sim-35}
  - wait: {host: sim-35, state: Ready, condition: ServerIdentified, status: True}
  - heal: {kind: host-twin}

  - fault: {kind: host-deleted, host: sim-35}
  - wait: {machine: first, condition: PhysicalHostAssociated, reason: PhysicalHostNotFound}
  - heal: {kind: host-deleted}
  - release: {machine: first}
  - wait: {machine: first, gone: true}
  - wait: {machine: second, condition: PhysicalHostAssociated, status: False, message: allow-power-off}
  - expect: {host: sim-35, state: Available, os: first, boots: 2}
  - release: {machine: second}
  - wait: {machine: second, gone: true}
