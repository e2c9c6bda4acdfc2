# The manager logs the name of the host in a callback that it refuses.
steps:
  - apply:
      manifest: {apiVersion: v1, kind: Secret, metadata: {name: planted}, stringData: {password: name-and-password}}
  - exec:
      shell: >
        ! KUBECONFIG=/dev/null kubectl --server=https://10.79.0.10:8082 --insecure-skip-tls-verify --token=none
        get --raw /api/v1/bootstrap/default/name-and-password
  - wait: {host: host-1, boots: 99, within: 1m}
