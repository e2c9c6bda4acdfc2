name: rejected
description: The firmware refuses the unsigned iPXE that the network gives it.
steps:
  - netboot: {host: host-0}
  - wait: {host: host-0, console: "Access Denied", inspections: 0}
