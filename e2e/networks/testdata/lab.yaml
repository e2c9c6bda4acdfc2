hosts:
  - {cores: 1, memoryMiB: 512, disks: [{sizeGiB: 1}]}
