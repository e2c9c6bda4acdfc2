# It names no MAC address, so it would serve a rack. The boot NIC stays down.
ethernets:
  - {name: data0, match: {driver: virtio*, boot: false}}
  - {name: data1, match: {driver: virtio*, boot: false}}
bonds:
  - {name: bond0, mode: active-backup, interfaces: [data0, data1]}
vlans:
  - name: nodes
    id: 100
    link: bond0
    addresses:
      - fromPool: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
    routes:
      - {to: 0.0.0.0/0, via: 10.80.0.1}
