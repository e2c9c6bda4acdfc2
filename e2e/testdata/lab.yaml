# The lab that the suites share. A VM that is off costs next to nothing, so a scenario
# that needs other hardware gets a new one at the end of the list.
hosts:
  - count: 2
  - {cores: 1, memoryMiB: 640, disks: [{sizeGiB: 4}], zone: rack-9, labels: {pool: small}}
  - {cores: 1, memoryMiB: 640, disks: [{sizeGiB: 1}, {sizeGiB: 2}]}
# So many have every quirk among them.
sim: 60
