steps:
  - exec:
      command: [kubectl, patch, physicalhost, host-1, --subresource=status, --type=merge, '--patch={"status": {"state": "Deploying"}}']
  - wait: {host: host-1, boots: 99, within: 1m}
