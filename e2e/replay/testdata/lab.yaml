# Each kind of server answers with the other kind's BMC.
hosts:
  - bmc: {recording: ../../../internal/recording/testdata/fake-bmc.json}
sim:
  - {count: 2, bmc: {recording: ../../../internal/recording/testdata/sushy-emulator.json}}
