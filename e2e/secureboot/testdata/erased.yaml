name: erased
description: The disk is all zeroes.
steps:
  - expect: {host: host-0, disk: blank}
