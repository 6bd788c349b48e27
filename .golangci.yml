version: "2"

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, revive, unconvert]
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (io.Closer).Close
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,*testing.B,testing.TB" }]
        - name: error-return
        - name: indent-error-flow
        - name: receiver-naming
        - name: var-naming
    # Who may import whom; docs/architecture.md has the reasons.
    depguard:
      rules:
        vocabulary:
          files: ["${base-path}/agent/*.go", "!$test"]
          deny:
            - { pkg: github.com/harness/harness, desc: agent imports nothing of ours }
            - { pkg: go.temporal.io, desc: agent knows nothing of Temporal }
        contract:
          files: ["${base-path}/signals/*.go", "!$test"]
          allow: [$gostd, github.com/harness/harness/agent]
        workflows:
          files: ["${base-path}/workflows/*.go", "!$test"]
          allow:
            - $gostd
            - go.temporal.io/api
            - go.temporal.io/sdk
            - github.com/harness/harness/agent
            - github.com/harness/harness/signals
            - github.com/harness/harness/internal/payload
            - github.com/harness/harness/internal/text
        activities:
          files: ["${base-path}/activities/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/harness/harness/agent
            - github.com/harness/harness/signals
            - github.com/harness/harness/compaction
            - github.com/harness/harness/internal/
          deny:
            - { pkg: github.com/harness/harness, desc: activities get models and providers through interfaces }
        leaves:
          files:
            - "${base-path}/providers/**"
            - "${base-path}/compaction/**"
            - "${base-path}/model/**"
            - "${base-path}/store/**"
            - "${base-path}/harnesstest/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/harness/harness/agent
            - github.com/harness/harness/internal/
            - github.com/harness/harness/providers/shell/internal/
          deny:
            - { pkg: github.com/harness/harness, desc: these packages import only agent and internal helpers }
            - { pkg: go.temporal.io, desc: these packages know nothing of Temporal }
        library:
          files: ["${base-path}/*.go", "${base-path}/serve/**", "${base-path}/worker/*.go", "!$test"]
          deny:
            - { pkg: github.com/harness/harness/worker/embedded, desc: a program opts in to the server }
        server:
          files: ["!${base-path}/worker/embedded/**"]
          deny:
            - { pkg: go.temporal.io/server, desc: only worker/embedded links the server }
  exclusions:
    rules:
      # Closing what was only read, and tidying up, have no one to report to.
      - linters: [errcheck]
        source: '^\s*defer .*\.(Close|Remove|RemoveAll)\('

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
