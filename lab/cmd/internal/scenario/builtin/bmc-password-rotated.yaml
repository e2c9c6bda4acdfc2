name: bmc-password-rotated
description: A provisioned host stays Ready when its BMC's password changes, and fixing the Secret clears the condition at once.
steps:
  - manager: {bmcPollInterval: 3s}           # or it would notice only after 5 minutes
  - provision: {machine: steady, host: host-1}
  - wait: {host: host-1, state: Ready, os: steady}
  - fault: {kind: bmc-password, host: host-1}
  - wait: {host: host-1, condition: RedfishConnectionReady, reason: RedfishConnectionFailed, message: "401"}
  - expect: {host: host-1, state: Ready, os: steady}
  - expect: {machine: steady, phase: Provisioned, condition: Ready, status: True}

  - heal: {host: host-1}                     # writes the new password into the Secret
  # Without a change to the Secret, the next try would come after 6 minutes.
  - wait: {host: host-1, condition: RedfishConnectionReady, status: True, within: 15s}
  - expect: {host: host-1, state: Ready, boots: 2, os: steady}
