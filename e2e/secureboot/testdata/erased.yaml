name: erased
description: A release boots the medium once more, and leaves the disk all zeroes.
steps:
  - expect: {host: host-0, disk: bootable}
  - release: {machine: example}
  - wait: {host: host-0, state: Available, power: Off, erases: 1, mediaBoots: 1, disk: blank}
