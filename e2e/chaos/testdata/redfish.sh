#!/bin/sh
# Usage, inside a lab: redfish.sh HOST ADDRESS KUBECTL-ARGUMENT...
# Calls the Redfish service at ADDRESS with the credentials of HOST. The client is
# kubectl, which every lab has.
set -eu
secret() { kubectl get secret "$1" --output="go-template={{index .data \"$2\" | base64decode}}"; }
password=$(secret "$1-bmc" password)
address=$2
shift 2
ca=$(mktemp)
trap 'rm "$ca"' EXIT
secret bmc-ca ca.crt >"$ca"
KUBECONFIG=/dev/null kubectl --server="https://$address" --certificate-authority="$ca" --username=admin --password="$password" "$@"
