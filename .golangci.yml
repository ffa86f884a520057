version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    # Imports point one way. Each layer denies the module and allows the layers below it.
    depguard:
      rules:
        core:
          list-mode: lax
          files: ["${base-path}/core/*.go", "${base-path}/internal/kernel/*.go", "!$test"]
          deny: &upward [{pkg: github.com/paperclip/paperclip, desc: imports point one way; see CONTRIBUTING.md}]
          allow:
            - github.com/paperclip/paperclip/core$
            - github.com/paperclip/paperclip/internal/tagalias$
            - github.com/paperclip/paperclip/internal/text$
        company:
          list-mode: lax
          files: ["${base-path}/company/*.go", "${base-path}/company/activity/*.go", "${base-path}/company/approval/*.go", "${base-path}/company/secret/*.go", "!$test"]
          deny: *upward
          allow:
            - github.com/paperclip/paperclip/core$
            - github.com/paperclip/paperclip/internal/
            - github.com/paperclip/paperclip/adapter$
            - github.com/paperclip/paperclip/company/approval$
            - github.com/paperclip/paperclip/company/secret$
        agent:
          list-mode: lax
          files: ["${base-path}/agent/*.go", "${base-path}/agent/skill/*.go", "!$test"]
          deny: *upward
          allow:
            - github.com/paperclip/paperclip/core$
            - github.com/paperclip/paperclip/internal/
            - github.com/paperclip/paperclip/adapter$
            - github.com/paperclip/paperclip/company
            - github.com/paperclip/paperclip/agent
        issue-and-budget:
          list-mode: lax
          files: ["${base-path}/issue/*.go", "${base-path}/budget/*.go", "!$test"]
          deny: *upward
          allow:
            - github.com/paperclip/paperclip/core$
            - github.com/paperclip/paperclip/internal/
            - github.com/paperclip/paperclip/adapter$
            - github.com/paperclip/paperclip/company
            - github.com/paperclip/paperclip/agent
            - github.com/paperclip/paperclip/issue$
            - github.com/paperclip/paperclip/budget/internal/
        heartbeat:
          list-mode: lax
          files: ["${base-path}/heartbeat/*.go", "${base-path}/heartbeat/*/*.go", "${base-path}/internal/agenttimer/*.go", "${base-path}/internal/eventhandler/*.go", "${base-path}/internal/executor/*.go", "${base-path}/internal/executor/*/*.go", "${base-path}/internal/explain/*.go", "${base-path}/internal/policy/*.go", "${base-path}/internal/runqueue/*.go", "${base-path}/internal/scheduler/*.go", "${base-path}/internal/telemetry/*.go", "!$test"]
          deny: *upward
          allow:
            - github.com/paperclip/paperclip/core$
            - github.com/paperclip/paperclip/internal/
            - github.com/paperclip/paperclip/adapter$
            - github.com/paperclip/paperclip/company
            - github.com/paperclip/paperclip/agent
            - github.com/paperclip/paperclip/issue$
            - github.com/paperclip/paperclip/budget$
            - github.com/paperclip/paperclip/heartbeat
            - github.com/paperclip/paperclip/adapter/runner$
        root:
          list-mode: lax
          files: ["${base-path}/*.go", "${base-path}/plugin/*.go", "${base-path}/store/*.go", "!$test"]
          deny:
            - {pkg: github.com/paperclip/paperclip/api, desc: the root links no web code}
            - {pkg: github.com/paperclip/paperclip/cmd, desc: the root links no web code}
            - {pkg: github.com/paperclip/paperclip/store/, desc: the root links no database driver}
        policy:
          list-mode: lax
          files: ["${base-path}/internal/policy/*.go"]
          deny:
            - {pkg: context, desc: rules are pure functions}
            - {pkg: os, desc: rules are pure functions}
            - {pkg: sync, desc: rules are pure functions}
            - {pkg: github.com/paperclip/paperclip/internal/kernel, desc: rules are pure functions}
    errcheck:
      # Closing something that was only read, and printing, have no useful error.
      exclude-functions:
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (*database/sql.Rows).Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: exported
          arguments: [disable-stuttering-check]
  exclusions:
    rules:
      # testenv.AssertErrorIs returns the error that it has checked.
      - linters: [errcheck]
        path: _test\.go
        source: '^\s*testenv\.AssertErrorIs\('

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/paperclip/paperclip]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  tests: true
  allow-parallel-runners: true
