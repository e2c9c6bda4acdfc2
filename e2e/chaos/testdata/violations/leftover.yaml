# With its record of the debt removed, the provider takes the host for clean.
steps:
  - provision: {machine: untidy, host: sim-54}
  - wait: {host: sim-54, state: Ready}
  - release: {machine: untidy, force: true}
  - wait: {host: sim-54, state: Available, condition: HostCleaned, reason: CleaningOwed}
  - exec: {command: [kubectl, annotate, physicalhost, sim-54, beskar7.infrastructure.cluster.x-k8s.io/installs-]}
  - wait: {host: sim-54, boots: 99, within: 1m}
