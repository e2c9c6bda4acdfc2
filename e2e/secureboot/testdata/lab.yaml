hosts:
  # The inspector has to find the NIC that its network data name.
  - {cores: 1, memoryMiB: 1024, bootMethod: VirtualMedia, secureBoot: true, nics: [{}, {}]}
  - {cores: 1, memoryMiB: 1024, secureBoot: true}
  - {cores: 1, memoryMiB: 1024, bootMethod: VirtualMedia, nics: [{network: data}, {}]}
  - {cores: 1, memoryMiB: 1024, bootMethod: VirtualMedia, firmware: uefi}
