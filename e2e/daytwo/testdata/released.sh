#!/usr/bin/env bash
# Adds the provider of the commit $1 to the clusterctl repository $3 as v0.1.0. $2 is for
# its source. The lab has no registry, so its manager goes into $4, which the kind node
# has mounted, and from there into the pod.
set -euo pipefail
checkout=$(git rev-parse --show-toplevel)
release=$3/infrastructure-beskar7/v0.1.0
git -C "$checkout" archive "$1" | tar -x -C "$2"
CGO_ENABLED=0 go build -C "$2" -buildvcs=false -o "$4/released" ./provider/cmd/manager >&2

cat >"$2/provider/kustomization.yaml" <<'END'
resources: [config/clusterctl]
images: [{name: beskar7-manager, newName: b7lab.local/beskar7-manager}]
patches:
  - target: {kind: Namespace}
    patch: |
      - {op: add, path: /metadata/labels/pod-security.kubernetes.io~1enforce, value: privileged}
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/volumes, value: [{name: program, hostPath: {path: /kind/reload/released}}]}
      - {op: add, path: /spec/template/spec/containers/0/volumeMounts, value: [{name: program, mountPath: /manager}]}
END
mkdir "$release"
"$checkout/bin/tools/kubectl" kustomize "$2/provider" >"$release/infrastructure-components.yaml"
cp "$release/../v0.2.0/metadata.yaml" "$release"
