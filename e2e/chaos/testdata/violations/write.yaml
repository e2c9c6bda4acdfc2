# The request comes through the lab's proxy, which hides that the manager has not sent it.
steps:
  - provision: {machine: misled, host: sim-57, bootstrap: false}
  - wait: {host: sim-57, state: InUse}
  - fault: {kind: bmc-swapped, host: sim-57, with: sim-58}
  - exec:
      shell: |
        ! echo '{}' | sh ../redfish.sh sim-57 10.78.128.58 create --raw /redfish/v1/Systems/1/Actions/ComputerSystem.Reset --filename -
  - wait: {host: sim-57, boots: 99, within: 1m}
