name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # This also caches Go's modules and builds, keyed by go.sum.
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod

      # The lab names each image by the hash of its inputs, so an outdated entry
      # is never used. The key follows the inputs of the large images; with no
      # restore-keys, outdated ones do not pile up on the runner's small disk.
      - name: Cache the lab's images
        uses: actions/cache@v4
        with:
          path: ~/.cache/b7lab
          key: images-${{ hashFiles('go.sum', 'scripts/setup/versions.go', 'internal/debian/**', 'lab/cmd/pause/**', 'lab/cmd/coredns/**', 'vms/kubeadm/**', 'vms/internal/bootdisk/**', 'lab/internal/cluster/images/**') }}

      - run: .ci/run

      - name: Upload reports and logs
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: artifacts
          path: _artifacts/
          if-no-files-found: ignore
