name: upgrade
description: Three control-plane nodes and a worker roll to the next minor version, and a BMC dies in the middle. The API keeps answering.
steps:
  - cluster: {name: site, controlPlanes: 3, workers: 1, spare: 2, os: kubeadm-previous}
  - wait: {cluster: site, nodesReady: 4, settled: true, version: previous, within: 30m}
  - workload: {cluster: site}                # from here on, the API gets two writes a second
  - pick: {as: holder, cluster: site, role: address}

  - upgrade: {cluster: site}
  - wait: {cluster: site, version: mixed, within: 15m}   # the first new node has joined
  # The node that holds the address cannot be switched off now. It must give that up by itself.
  - fault: {kind: bmc-kill, host: holder}
  - wait: {cluster: site, version: current, nodes: 4, nodesReady: 4, settled: true, within: 60m}
  - expect: {cluster: site, maxOutage: 20s, lostWrites: 0, nodesRebooted: 0}

  - expect: {host: holder, power: On, node: None}
  - heal: {host: holder}                     # the provider still owes it a power-off and an erase
  - wait: {host: holder, state: Available, power: Off, erases: 1, within: 10m}
