inspector: full
hosts:
  - firmware: uefi
    memoryMiB: 1024
    # Left to itself, the inspector would write the smaller disk.
    disks: [{sizeGiB: 8, bus: nvme}, {sizeGiB: 4, bus: sata}]
    nics: [{model: e1000}, {model: e1000}]
  - {memoryMiB: 1024, disks: [{sizeGiB: 1}, {sizeGiB: 1}]}
  - {memoryMiB: 1024, disks: [{sizeGiB: 1}, {sizeGiB: 1}], firmware: uefi}
  - {memoryMiB: 1024, disks: [{sizeGiB: 1}, {sizeGiB: 2}]}
