name: erased
description: The first disk, which held an OS, is all zeroes after the release.
steps:
  - release: {machine: next}
  - wait: {host: host-0, state: Available, power: Off, erases: 1, disk: blank}
