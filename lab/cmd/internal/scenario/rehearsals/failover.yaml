name: failover
description: Of three control-plane nodes, the one that holds the address loses power. The API is back within 30 s, with nothing lost.
steps:
  - cluster: {name: site, controlPlanes: 3}
  - wait: {cluster: site, nodesReady: 3, settled: true, within: 30m}
  - workload: {cluster: site}                # from here on, the API gets two writes a second

  - pick: {as: holder, cluster: site, role: address}
  - fault: {kind: power-cut, host: holder}
  - wait: {cluster: site, apiAnswers: true, within: 30s}
  - wait: {host: holder, node: NotReady}     # another API server says so
  - expect: {cluster: site, nodesReady: 2, maxOutage: 30s, lostWrites: 0}
  - expect: {host: holder, state: Ready, power: Off}   # the provider leaves it alone

  - reboot: {host: holder}                   # this switches it on, and it rejoins from its disk
  - wait: {cluster: site, nodesReady: 3, settled: true, data: kept, within: 10m}
  - expect: {cluster: site, nodesRebooted: 1, maxOutage: 30s, lostWrites: 0}
  - expect: {host: holder, boots: 3, inspections: 1}
