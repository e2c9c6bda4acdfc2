name: remediation
description: A worker hangs and is rebooted. It hangs again, and is replaced on another host.
steps:
  - cluster: {name: site, workers: 1, spare: 1}
  - wait: {cluster: site, nodesReady: 2, settled: true, within: 30m}
  - workload: {cluster: site}                # its data are on the worker's disk
  - apply:
      manifest:
        - apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
          kind: Beskar7RemediationTemplate
          metadata: {name: site-reboot}
          spec:
            template:
              spec:
                strategy: {type: Reboot, retryLimit: 1}
        - apiVersion: cluster.x-k8s.io/v1beta2
          kind: MachineHealthCheck
          metadata: {name: site-workers}
          spec:
            clusterName: site
            selector:
              matchLabels: {cluster.x-k8s.io/deployment-name: site-workers}
            checks:
              nodeStartupTimeoutSeconds: 1800
              # Give a real server minutes, so that a planned reboot is not taken for a hang.
              unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 5}]
            remediation:
              templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: Beskar7RemediationTemplate, name: site-reboot}
  - pick: {as: sick, cluster: site, role: worker}

  - fault: {kind: os-hang, host: sick}
  - wait: {host: sick, condition: HostRebooted, status: True}
  - wait: {cluster: site, nodesReady: 2, nodesRebooted: 1, settled: true, data: kept, within: 10m}
  - expect: {host: sick, state: Ready, boots: 3, inspections: 1, maintenance: false}

  - fault: {kind: os-hang, host: sick}
  - wait: {host: sick, maintenance: true}
  - expect: {host: sick, boots: 3}           # no second reboot; its release may need one, if the BMC cannot cut the power
  - wait: {host: sick, node: None, state: Available, power: Off, within: 10m}
  - wait: {cluster: site, nodes: 2, nodesReady: 2, settled: true, within: 30m}
  - expect: {host: sick, state: Available, maintenance: true, inspections: 1}   # no new machine
