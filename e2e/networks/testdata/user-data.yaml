#cloud-config
# Serves what the OS has made of its network configuration, at port 8000.
ssh_genkeytypes: [ed25519]
runcmd:
  - mkdir /run/report
  - cd /run/report
  - ip -brief -4 address >addresses
  - ip -details link >links
  - cat /proc/net/bonding/* >bonds || true
  # The lab on the VLAN and on the provisioning network, a BMC, and the manager.
  - for to in 10.80.0.1 10.77.0.1 10.78.0.100 10.79.0.10; do
      ping -c 1 -W 10 $to >/dev/null && echo $to answers || echo $to is silent; done >pings
  - systemd-run python3 -m http.server --directory /run/report 8000
