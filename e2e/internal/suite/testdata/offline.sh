#!/usr/bin/env bash
# Prints what a clusterctl.yaml needs beside a release's in a cluster that has Cluster
# API already. $1 is Cluster API's metadata.yaml. Files are written to the current directory.
set -euo pipefail
version=$(kubectl get providers --namespace capi-system cluster-api --output 'jsonpath={.version}')
for provider in cluster-api:cluster-api:Core bootstrap-kubeadm:kubeadm:Bootstrap control-plane-kubeadm:kubeadm:ControlPlane; do
	IFS=: read -r directory name kind <<<"$provider"
	install -D -m 644 "$1" "$directory/$version/metadata.yaml"
	echo "  - {name: $name, type: ${kind}Provider, url: '$PWD/$directory/$version/unused.yaml'}"
done
echo "cert-manager: {url: '$PWD/cert-manager/v1.0.0/unused.yaml'}"
# The lab has no registry, but its nodes hold an image of the same program.
echo "images: {infrastructure-beskar7: {repository: b7lab.local, tag: dev}}"
