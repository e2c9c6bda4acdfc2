steps:
  - exec: {shell: "! sh ../redfish.sh host-0 10.78.0.99 get --raw /redfish/v1/Systems"}
  - wait: {host: host-0, boots: 99, within: 1m}
