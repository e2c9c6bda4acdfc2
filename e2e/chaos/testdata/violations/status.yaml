steps:
  - exec:
      shell: |
        password=$(kubectl get secret host-0-bmc --output='go-template={{.data.password | base64decode}}')
        kubectl patch physicalhost host-0 --subresource=status --type=merge --patch="{\"status\": {\"errorMessage\": \"$password\"}}"
  - wait: {host: host-0, boots: 99, within: 1m}
