#cloud-config
# Serves what the OS has made of its network configuration, at port 8000.
ssh_genkeytypes: [ed25519]
runcmd:
  - mkdir /run/report
  - cd /run/report
  - ip -brief -4 address >addresses
  - ip -details link >links
  - cat /proc/net/bonding/* >bonds || true
  - ping -c 1 -W 20 10.80.0.1 >ping || true
  - systemd-run python3 -m http.server --directory /run/report 8000
