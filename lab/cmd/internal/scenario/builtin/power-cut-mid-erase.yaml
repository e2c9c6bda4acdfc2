name: power-cut-mid-erase
description: A server that loses power halfway through its erase is booted again, and no machine gets it before its disk is blank.
steps:
  - provision: {machine: outgoing, host: host-2}
  - wait: {host: host-2, state: Ready, os: outgoing}
  - fault: {kind: erase-stall, host: host-2}
  - release: {machine: outgoing}
  - wait: {host: host-2, state: Cleaning, eraseStalled: true}
  - provision: {machine: incoming, host: host-2, bootstrap: false}   # it will claim the host, but not write to it
  - wait: {machine: incoming, condition: PhysicalHostAssociated, status: False}

  - fault: {kind: power-cut, host: host-2}
  - wait: {host: host-2, erases: 2, eraseStalled: true}
  - expect: {host: host-2, state: Cleaning, disk: nonblank}
  - expect: {machine: incoming, condition: PhysicalHostAssociated, status: False}

  - heal: {host: host-2}
  - wait: {host: host-2, state: InUse}
  - expect: {host: host-2, disk: blank, power: Off, erases: 2, boots: 2, inspections: 1}
