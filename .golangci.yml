version: "2"
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, lll, misspell, nilerr, unconvert, usestdlibvars, wastedassign]
  settings:
    depguard:
      rules:
        schemas:
          files: ["${config-path}/schemas/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice-hpc/sluice/schemas
          deny: [{pkg: github.com/sluice-hpc/sluice/, desc: "schemas imports nothing else of ours"}]
        sources:
          files: ["${config-path}/sources/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice-hpc/sluice/schemas
            - github.com/sluice-hpc/sluice/sources
          deny: [{pkg: github.com/sluice-hpc/sluice/, desc: "sources knows only the schemas"}]
        pipeline:
          files: ["${config-path}/pipeline/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice-hpc/sluice/schemas
            - github.com/sluice-hpc/sluice/pipeline
          deny: [{pkg: github.com/sluice-hpc/sluice/, desc: "pipeline reaches the rest through interfaces"}]
        sinks:
          files: ["${config-path}/sinks/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice-hpc/sluice/schemas
            - github.com/sluice-hpc/sluice/sinks
            - github.com/sluice-hpc/sluice/pipeline/convert
            - github.com/sluice-hpc/sluice/pipeline/rates
            - github.com/sluice-hpc/sluice/pipeline/rgu
            - github.com/sluice-hpc/sluice/pipeline/infer
            - github.com/sluice-hpc/sluice/pipeline/dimensions
          deny: [{pkg: github.com/sluice-hpc/sluice/, desc: "sinks may use only the pure packages of pipeline"}]
        pure:
          files: ["${config-path}/pipeline/{convert,rates,rgu,infer,dimensions}/**", "!$test"]
          deny:
            - {pkg: os, desc: this package does no I/O}
            - {pkg: net, desc: this package does no I/O}
            - {pkg: github.com/sluice-hpc/sluice/pipeline/stream, desc: this package does no I/O}
            - {pkg: github.com/sluice-hpc/sluice/pipeline/settings, desc: this package does no I/O}
        product:
          files: ["$all", "!${config-path}/ops/test/**", "!$test"]
          deny: [{pkg: github.com/sluice-hpc/sluice/ops/test, desc: only tests and benchmarks use it}]
    lll:
      line-length: 120
      tab-width: 4
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
