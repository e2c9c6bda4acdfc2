steps:
  - apply:
      manifest:
        - apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
          kind: PhysicalHost
          metadata: {name: host-1}
          spec: {consumerRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: Beskar7Machine, name: first}}
        - apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
          kind: PhysicalHost
          metadata: {name: host-1}
          spec: {consumerRef: {name: second}}
  - wait: {host: host-1, boots: 99, within: 1m}
