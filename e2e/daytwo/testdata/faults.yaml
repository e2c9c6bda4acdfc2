description: A worker is cut off, rebooted gracefully, and loses its disk.
steps:
  - cluster: {name: site, workers: 1}
  - wait: {cluster: site, nodesReady: 2, settled: true, within: 10m}
  - workload: {cluster: site}
  - pick: {as: worker, cluster: site, role: worker}

  - manager: {bmcPollInterval: 5s}
  - fault: {kind: partition, host: worker}
  - wait: {host: worker, node: NotReady, condition: RedfishConnectionReady, reason: BMCUnreachable}
  - heal: {host: worker}
  - wait: {host: worker, node: Ready, condition: RedfishConnectionReady, status: True}
  - wait: {cluster: site, data: kept, nodesRebooted: 0}

  - reboot: {host: worker}
  - wait: {host: worker, condition: HostRebooted, status: True, boots: 3}
  - wait: {cluster: site, nodesRebooted: 1, data: kept}

  - fault: {kind: disk-failed, host: worker}
  - power: {host: worker, action: reboot}
  - wait: {host: worker, console: no bootable disk}
  - heal: {host: worker}
  - power: {host: worker, action: reboot}
  - wait: {cluster: site, nodesReady: 2, data: kept}

  # A new OS has none of the old one's data, also on the same host.
  - scale: {cluster: site, workers: 0}
  - wait: {cluster: site, nodes: 1, data: lost}
