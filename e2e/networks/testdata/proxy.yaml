dhcp: proxy
hosts:
  - {cores: 1, memoryMiB: 1024, disks: [{sizeGiB: 1}]}
  - {cores: 1, memoryMiB: 1024, disks: [{sizeGiB: 1}], firmware: uefi}
