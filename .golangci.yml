version: "2"

run:
  build-tags: [e2e, long]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/beskar7-lab/beskar7]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars

  exclusions:
    rules:
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)'
      # Test helpers keep parameters that make their callers readable.
      - linters: [unparam]
        path: _test\.go$

  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: exported
          arguments: [disableChecksOnMethods, disableChecksOnConstants]
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: var-declaration

    # Which part of the project may import which. In lax mode an import is
    # refused when its longest matching prefix is under deny.
    depguard:
      rules:
        api:
          list-mode: lax
          files: ["${config-path}/api/**"]
          allow:
            - github.com/beskar7-lab/beskar7/api/
          deny:
            - pkg: github.com/beskar7-lab/beskar7/
              desc: api imports nothing else of this project
        provider:
          list-mode: lax
          files: ["${config-path}/provider/**"]
          allow:
            - github.com/beskar7-lab/beskar7/api/
            - github.com/beskar7-lab/beskar7/internal/
            - github.com/beskar7-lab/beskar7/provider
          deny:
            - pkg: github.com/beskar7-lab/beskar7/
              desc: the provider does not know that the lab exists; it may import api and internal
        inspector-image:
          list-mode: lax
          files: ["${config-path}/inspector-image/**"]
          allow:
            - github.com/beskar7-lab/beskar7/api/wire
            - github.com/beskar7-lab/beskar7/inspector-image
            - github.com/beskar7-lab/beskar7/internal/
          deny:
            - pkg: github.com/beskar7-lab/beskar7/
              desc: the inspector may import api/wire and internal
        vms:
          list-mode: lax
          files: ["${config-path}/vms/**"]
          allow:
            - github.com/beskar7-lab/beskar7/internal/
            - github.com/beskar7-lab/beskar7/vms
          deny:
            - pkg: github.com/beskar7-lab/beskar7/
              desc: vms may import only internal
        no-kubernetes:
          list-mode: lax
          files: ["${config-path}/inspector-image/**", "${config-path}/vms/**"]
          allow:
            # It adds 3% to the inspector. Keep it out of tiny-init, which it doubles.
            - k8s.io/apimachinery/pkg/util/wait
            - k8s.io/apimachinery/pkg/util/runtime
          deny:
            - pkg: k8s.io/
              desc: servers and their ramdisk know nothing of Kubernetes
            - pkg: sigs.k8s.io/
              desc: servers and their ramdisk know nothing of Kubernetes
        lab:
          list-mode: lax
          files: ["${config-path}/lab/**"]
          allow:
            - github.com/beskar7-lab/beskar7/api/
            - github.com/beskar7-lab/beskar7/inspector-image
            - github.com/beskar7-lab/beskar7/internal/
            - github.com/beskar7-lab/beskar7/lab
            - github.com/beskar7-lab/beskar7/provider/config
            - github.com/beskar7-lab/beskar7/vms
          deny:
            - pkg: github.com/beskar7-lab/beskar7/
              desc: the lab may import api, vms, provider/config, the inspector's image builder and internal
        e2e:
          list-mode: lax
          files: ["${config-path}/e2e/**"]
          allow:
            - github.com/beskar7-lab/beskar7/api/
            - github.com/beskar7-lab/beskar7/e2e
            - github.com/beskar7-lab/beskar7/internal/
            - github.com/beskar7-lab/beskar7/lab
          deny:
            - pkg: github.com/beskar7-lab/beskar7/
              desc: the suites may import api, lab and internal
        internal:
          list-mode: lax
          files: ["${config-path}/internal/**"]
          allow:
            - github.com/beskar7-lab/beskar7/api/
            - github.com/beskar7-lab/beskar7/internal/
          deny:
            - pkg: github.com/beskar7-lab/beskar7/
              desc: internal may import only api
        set-up:
          list-mode: strict
          files:
            - "${config-path}/scripts/**"
            - "${config-path}/internal/hostdeps/**"
            - "!$test"
          allow:
            - $gostd
            - github.com/beskar7-lab/beskar7/internal/hostdeps
            - github.com/beskar7-lab/beskar7/scripts/

        # The provider's directories. Each may import itself and those listed, which come before it. Only tests import testing.
        provider-kube:
          list-mode: lax
          files: ["${config-path}/provider/internal/kube/**", "!$test"]
          allow: [&provider-kube github.com/beskar7-lab/beskar7/provider/internal/kube]
          deny: &provider-order [{pkg: github.com/beskar7-lab/beskar7/provider/internal, desc: imports run one way; see docs/architecture.md}]
        provider-semaphore:
          list-mode: lax
          files: ["${config-path}/provider/internal/semaphore/**", "!$test"]
          allow: [&provider-semaphore github.com/beskar7-lab/beskar7/provider/internal/semaphore]
          deny: *provider-order
        provider-metrics:
          list-mode: lax
          files: ["${config-path}/provider/internal/metrics/**", "!$test"]
          allow: [&provider-metrics github.com/beskar7-lab/beskar7/provider/internal/metrics, *provider-kube]
          deny: *provider-order
        provider-bmc:
          list-mode: lax
          files: ["${config-path}/provider/internal/bmc/**", "!$test"]
          allow: [&provider-bmc github.com/beskar7-lab/beskar7/provider/internal/bmc, *provider-metrics, *provider-semaphore, github.com/beskar7-lab/beskar7/provider/internal/ownership/identity]
          deny: *provider-order
        provider-lifecycle:
          list-mode: lax
          files: ["${config-path}/provider/internal/lifecycle/**", "!$test"]
          allow: [&provider-lifecycle github.com/beskar7-lab/beskar7/provider/internal/lifecycle, *provider-bmc]
          deny: *provider-order
        provider-ownership:
          list-mode: lax
          files: ["${config-path}/provider/internal/ownership/**", "!$test"]
          allow: [&provider-ownership github.com/beskar7-lab/beskar7/provider/internal/ownership, *provider-bmc, *provider-lifecycle]
          deny: *provider-order
        provider-run:
          list-mode: lax
          files: ["${config-path}/provider/internal/run/**", "!$test"]
          allow: [&provider-run github.com/beskar7-lab/beskar7/provider/internal/run, *provider-bmc, *provider-lifecycle, *provider-ownership]
          deny: *provider-order
        provider-server:
          list-mode: lax
          files: ["${config-path}/provider/internal/server/**", "!$test"]
          allow: [&provider-server github.com/beskar7-lab/beskar7/provider/internal/server, *provider-kube, *provider-semaphore, *provider-bmc, *provider-lifecycle, *provider-ownership, *provider-run]
          deny: *provider-order
        provider-controller:
          list-mode: lax
          files: ["${config-path}/provider/internal/controller/**", "!$test"]
          allow: [&provider-controller github.com/beskar7-lab/beskar7/provider/internal/controller, *provider-kube, *provider-metrics, *provider-bmc, *provider-lifecycle, *provider-ownership, *provider-run, *provider-server]
          deny: *provider-order
        provider-plugin:
          list-mode: lax
          files: ["${config-path}/provider/internal/plugin/**", "!$test"]
          allow: [github.com/beskar7-lab/beskar7/provider/internal/plugin, *provider-kube, *provider-bmc, *provider-lifecycle, *provider-ownership, *provider-run]
          deny: *provider-order
        provider-manager:
          list-mode: lax
          files: ["${config-path}/provider/internal/manager/**", "!$test"]
          allow: [&provider-manager github.com/beskar7-lab/beskar7/provider/internal/manager, *provider-kube, *provider-metrics, *provider-bmc, *provider-ownership, *provider-run, *provider-server, *provider-controller]
          deny: *provider-order

        # The lab's directories, in the same way.
        lab-output:
          list-mode: lax
          files: ["${config-path}/lab/internal/output/**"]
          allow: [&lab-output github.com/beskar7-lab/beskar7/lab/internal/output]
          deny: &lab-order [{pkg: github.com/beskar7-lab/beskar7/lab, desc: imports run one way; see docs/architecture.md}]
        lab-network:
          list-mode: lax
          files: ["${config-path}/lab/internal/network/**"]
          allow: [&lab-network github.com/beskar7-lab/beskar7/lab/internal/network]
          deny: *lab-order
        lab-workstation:
          list-mode: lax
          files: ["${config-path}/lab/internal/workstation/**"]
          allow: [&lab-workstation github.com/beskar7-lab/beskar7/lab/internal/workstation, *lab-output]
          deny: *lab-order
        lab-control:
          list-mode: lax
          files: ["${config-path}/lab/internal/control/**"]
          allow: [&lab-control github.com/beskar7-lab/beskar7/lab/internal/control, *lab-output]
          deny: *lab-order
        lab-support:
          list-mode: lax
          files: ["${config-path}/lab/internal/support/**"]
          allow: [&lab-support github.com/beskar7-lab/beskar7/lab/internal/support, *lab-output]
          deny: *lab-order
        lab-config:
          list-mode: lax
          files: ["${config-path}/lab/internal/config/**"]
          allow: [&lab-config github.com/beskar7-lab/beskar7/lab/internal/config, *lab-output, *lab-network, *lab-workstation]
          deny: *lab-order
        lab-cluster:
          list-mode: lax
          files: ["${config-path}/lab/internal/cluster/**"]
          allow: [&lab-cluster github.com/beskar7-lab/beskar7/lab/internal/cluster, *lab-output, *lab-network, *lab-workstation]
          deny: *lab-order
        lab-dist:
          list-mode: lax
          files: ["${config-path}/lab/internal/dist/**"]
          allow: [&lab-dist github.com/beskar7-lab/beskar7/lab/internal/dist, *lab-output, *lab-network, *lab-workstation]
          deny: *lab-order
        lab-fault:
          list-mode: lax
          files: ["${config-path}/lab/internal/fault/**"]
          allow: [&lab-fault github.com/beskar7-lab/beskar7/lab/internal/fault, *lab-output, *lab-control]
          deny: *lab-order
        lab-daemon:
          list-mode: lax
          files: ["${config-path}/lab/internal/daemon/**"]
          allow: [&lab-daemon github.com/beskar7-lab/beskar7/lab/internal/daemon, *lab-output, *lab-network, *lab-workstation, *lab-control, *lab-cluster, *lab-fault]
          deny: *lab-order
        lab-library:
          list-mode: lax
          files: ["${config-path}/lab/*.go"]
          allow: [&lab-library github.com/beskar7-lab/beskar7/lab$, *lab-output, *lab-network, *lab-workstation, *lab-control, *lab-support, *lab-config, *lab-cluster, *lab-fault, *lab-daemon]
          deny: *lab-order
        lab-scenario:
          list-mode: lax
          files: ["${config-path}/lab/cmd/internal/scenario/**"]
          allow: [&lab-scenario github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario, *lab-output, *lab-network, *lab-workstation, *lab-control, *lab-config, *lab-cluster, *lab-fault, *lab-daemon, *lab-library]
          deny: *lab-order
        lab-tilt:
          list-mode: lax
          files: ["${config-path}/lab/cmd/internal/tilt/**"]
          allow: [&lab-tilt github.com/beskar7-lab/beskar7/lab/cmd/internal/tilt, *lab-output, *lab-network, *lab-workstation, *lab-control, *lab-config, *lab-cluster, *lab-dist, *lab-library, *lab-scenario]
          deny: *lab-order
        lab-cli:
          list-mode: lax
          files: ["${config-path}/lab/cmd/internal/cli/**"]
          allow: [&lab-cli github.com/beskar7-lab/beskar7/lab/cmd/internal/cli, *lab-output, *lab-network, *lab-workstation, *lab-control, *lab-config, *lab-cluster, *lab-dist, *lab-fault, *lab-daemon, *lab-library, *lab-scenario, *lab-tilt]
          deny: *lab-order
