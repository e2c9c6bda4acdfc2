description: A VM does not boot from a failed disk, and does again when that is back.
steps:
  - provision: {machine: unlucky, host: host-0, spec: {targetDisk: /dev/vda}}
  - wait: {host: host-0, state: Ready, os: unlucky}
  - fault: {kind: disk-failed, host: host-0}
  - power: {host: host-0, action: off}
  - power: {host: host-0, action: on}
  - wait: {host: host-0, console: Booting from Hard Disk}
