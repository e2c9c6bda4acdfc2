#!/bin/sh
# The node whose address ends in N has its pods in 10.244.N.0/24, so every node
# knows the routes. A user's CNI takes over, since its file sorts before this one.
set -eu
read -r router address <<END
$(ip -4 route show default | sed -n '1s/.* via \([^ ]*\) .* src \([^ ]*\).*/\1 \2/p')
END
own=${address##*.}

# Nothing answers there, but CoreDNS does not start without a name server.
echo "nameserver $router" >/etc/resolv.conf

# The first hosts are simulated ones, and from 100 on they are VMs.
for n in $(seq 199); do
	[ "$n" = "$own" ] || echo "route replace 10.244.$n.0/24 via ${address%.*.*}.$((n < 100 ? 128 : 0)).$n"
done | ip -batch -
iptables --table nat --append POSTROUTING --source "10.244.$own.0/24" ! --destination 10.244.0.0/16 --jump MASQUERADE

mkdir -p /etc/cni/net.d
cat >/etc/cni/net.d/99-lab.conflist <<END
{
  "cniVersion": "0.4.0",
  "name": "lab",
  "plugins": [
    {
      "type": "ptp",
      "ipam": {
        "type": "host-local",
        "dataDir": "/run/pod-addresses",
        "ranges": [[{"subnet": "10.244.$own.0/24"}]],
        "routes": [{"dst": "0.0.0.0/0"}]
      }
    },
    {"type": "portmap", "capabilities": {"portMappings": true}}
  ]
}
END
