description: A worker's successor takes its host, though others are free.
steps:
  - cluster: {name: site}
  - apply:
      manifest:
        - {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: Beskar7MachineTemplate, metadata: {name: site-workers}, spec: {nodeReuse: true}}
        - apiVersion: cluster.x-k8s.io/v1beta2
          kind: MachineDeployment
          metadata: {name: site-workers}
          spec: {replicas: 1, rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}}
  - wait: {cluster: site, nodesReady: 2, settled: true, within: 10m}
  - pick: {as: worker, cluster: site, role: worker}
  - workload: {cluster: site}
  - upgrade: {cluster: site}
  - wait: {host: worker, inspections: 2, erases: 1, node: Ready, within: 10m}
  - wait: {cluster: site, nodes: 2, nodesReady: 2, settled: true, data: lost, lostWrites: 0, within: 10m}
