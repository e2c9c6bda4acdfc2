version: 2
ethernets:
  data0:
    match:
      macaddress: "52:54:00:00:00:02"
    set-name: data0
    mtu: 9000
  data1:
    match:
      macaddress: 3c:fd:fe:00:00:03
    set-name: data1
    mtu: 9000
bonds:
  bond0:
    interfaces:
      - data0
      - data1
    parameters:
      mode: 802.3ad
      lacp-rate: fast
      transmit-hash-policy: layer3+4
      mii-monitor-interval: 100
    macaddress: "52:54:00:00:00:02"
    mtu: 9000
vlans:
  nodes:
    id: 7
    link: bond0
    mtu: 9000
    addresses:
      - 192.0.2.10/24
      - 2001:db8::10/64
    routes:
      - to: 198.51.100.0/24
        via: 192.0.2.1
        metric: 50
      - to: 0.0.0.0/0
        via: 192.0.2.1
    nameservers:
      addresses:
        - 192.0.2.53
      search:
        - example.com
