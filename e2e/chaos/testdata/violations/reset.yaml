steps:
  - provision: {machine: live, host: host-2}
  - wait: {host: host-2, state: Ready}
  - exec:
      shell: |
        bmc() { sh ../redfish.sh host-2 10.78.0.102 "$@"; }
        system=$(bmc get --raw /redfish/v1/Systems | grep -o '/redfish/v1/Systems/[0-9a-f-]*')
        # kubectl names no content type, so the BMC refuses. The attempt is what counts.
        ! echo '{"ResetType": "ForceOff"}' | bmc create --raw "$system/Actions/ComputerSystem.Reset" --filename -
  - wait: {host: host-2, boots: 99, within: 1m}
