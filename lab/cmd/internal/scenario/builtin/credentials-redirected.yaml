name: credentials-redirected
description: Neither a host that is pointed at the decoy nor a BMC that redirects to it gets the provider to send anything there.
steps:
  - expect: {host: host-0, state: Available}
  # The decoy's certificate is one that the host trusts, so only the Secret's
  # list of addresses stands in the way.
  - apply:
      manifest:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: PhysicalHost
        metadata: {name: host-0}
        spec: {redfishConnection: {address: "https://10.78.0.99"}}
  - wait: {host: host-0, state: Error, condition: RedfishConnectionReady, reason: CredentialsNotAuthorized}
  - expect: {decoyRequests: 0}

  - fault: {kind: bmc-redirect, host: host-0}
  - apply:
      manifest:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: PhysicalHost
        metadata: {name: host-0}
        spec: {redfishConnection: {address: "https://10.78.0.100"}}   # its own BMC again
  - wait: {host: host-0, condition: RedfishConnectionReady, reason: RedfishConnectionFailed, message: "points to another scheme, host or port"}
  - expect: {decoyRequests: 0}

  - heal: {host: host-0}
  - wait: {host: host-0, state: Available}
  - expect: {decoyRequests: 0}
