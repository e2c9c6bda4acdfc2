steps:
  - provision: {machine: live, host: sim-55}
  - wait: {host: sim-55, state: Ready}
  - exec:
      shell: |
        # The body names no reset type, so the BMC refuses. The attempt is what counts.
        ! echo '{}' | sh ../redfish.sh sim-55 10.78.128.56 create --raw /redfish/v1/Systems/1/Actions/ComputerSystem.Reset --filename -
  - wait: {host: sim-55, boots: 99, within: 1m}
