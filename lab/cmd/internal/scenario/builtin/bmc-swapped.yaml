name: bmc-swapped
description: A host whose address leads to its neighbour's BMC is neither booted nor powered off, and goes on when that is put right.
steps:
  - provision: {machine: neighbour, host: host-0}
  - wait: {host: host-0, state: Ready, os: neighbour}
  - checksum: {host: host-0}

  # The BMCs change places between the claim and the boot. No object shows it.
  - provision: {machine: misled, host: host-1, bootstrap: false}
  - wait: {host: host-1, state: InUse}
  - fault: {kind: bmc-swapped, host: host-1, with: host-0}
  - provision: {machine: misled, host: host-1}
  - wait: {machine: misled, condition: InfrastructureReady, reason: IdentityMismatch}
  - wait: {host: host-1, state: InUse, condition: ServerIdentified, reason: IdentityMismatch, boots: 0}
  - heal: {kind: bmc-swapped}
  - wait: {host: host-1, state: Ready, os: misled}

  # An operator edits the address of the live host, and deletes its machine.
  - fault: {kind: wrong-address, host: host-1, with: host-0}
  - wait: {host: host-1, state: Ready, condition: ServerIdentified, reason: IdentityMismatch}
  - release: {machine: misled}
  - wait: {machine: misled, gone: true}
  - expect: {host: host-1, power: On, os: misled}
  - heal: {kind: wrong-address}
  - wait: {host: host-1, state: Available, power: Off}   # the power-off was owed
  - expect: {host: host-0, state: Ready, os: neighbour, boots: 2, disk: unchanged}
