dhcp: proxy
debianOS: true
hosts:
  - {cores: 1, memoryMiB: 1024, disks: [{sizeGiB: 2}], nics: [{network: data}, {}]}
  - {cores: 1, memoryMiB: 1024, disks: [{sizeGiB: 2}], nics: [{}, {network: data}, {network: data}]}
