hosts:
  - count: 2
  - {cores: 1, memoryMiB: 640, disks: [{sizeGiB: 4}], zone: rack-9, labels: {pool: small}}
