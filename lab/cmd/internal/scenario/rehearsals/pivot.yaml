name: pivot
description: A cluster takes over its own management, adds a worker by itself, and is moved back. No node reboots.
steps:
  - cluster: {name: site, spare: 1}
  - wait: {cluster: site, nodesReady: 1, settled: true, within: 30m}
  - workload: {cluster: site}
  - pick: {as: first, cluster: site, role: control-plane}

  - init: {cluster: site}
  - move: {to: site}
  - wait: {cluster: site, managedBy: site, settled: true}
  - wait: {host: first, state: Ready, condition: RedfishConnectionReady, status: True}

  - scale: {cluster: site, workers: 1}
  - wait: {cluster: site, nodesReady: 2, settled: true, within: 30m}
  - pick: {as: added, cluster: site, role: worker}

  - move: {to: mgmt}
  - wait: {cluster: site, managedBy: mgmt, nodesReady: 2, settled: true}
  - wait: {host: first, state: Ready, condition: RedfishConnectionReady, status: True}
  - wait: {host: added, state: Ready, condition: RedfishConnectionReady, status: True}
  - expect: {cluster: site, nodesRebooted: 0, lostWrites: 0, data: kept}
  - expect: {host: first, boots: 2}          # one boot to inspect, one into the OS
  - expect: {host: added, boots: 2}
