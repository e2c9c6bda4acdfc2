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
