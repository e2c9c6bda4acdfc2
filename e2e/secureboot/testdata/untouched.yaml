name: untouched
description: The disk has nothing that firmware would start.
steps:
  - expect: {host: host-0, disk: unbootable}
