version: "2"

run:
  relative-path-mode: cfg

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
  settings:
    # cmd → subscriber → workers (apply, tablesync, seqsync) and compare → origin, internal.
    # internal/verify is built on compare, so it stands with the workers.
    # Tests and the demo drive the product from above, so they are exempt.
    depguard:
      rules:
        apply:
          files: ["${config-path}/apply/**", "!$test"]
          deny:
            - { pkg: github.com/pgratchet/pgratchet/internal/verify, desc: only subscriber connects workers }
            - { pkg: github.com/pgratchet/pgratchet/subscriber, desc: only subscriber connects workers }
            - { pkg: github.com/pgratchet/pgratchet/tablesync, desc: only subscriber connects workers }
            - { pkg: github.com/pgratchet/pgratchet/seqsync, desc: only subscriber connects workers }
        tablesync:
          files: ["${config-path}/tablesync/**", "!$test"]
          deny:
            - { pkg: github.com/pgratchet/pgratchet/internal/verify, desc: only subscriber connects workers }
            - { pkg: github.com/pgratchet/pgratchet/subscriber, desc: only subscriber connects workers }
            - { pkg: github.com/pgratchet/pgratchet/apply, desc: only subscriber connects workers }
            - { pkg: github.com/pgratchet/pgratchet/seqsync, desc: only subscriber connects workers }
        seqsync:
          files: ["${config-path}/seqsync/**", "!$test"]
          deny:
            - { pkg: github.com/pgratchet/pgratchet/internal/verify, desc: only subscriber connects workers }
            - { pkg: github.com/pgratchet/pgratchet/subscriber, desc: only subscriber connects workers }
            - { pkg: github.com/pgratchet/pgratchet/apply, desc: only subscriber connects workers }
            - { pkg: github.com/pgratchet/pgratchet/tablesync, desc: only subscriber connects workers }
        compare:
          files: ["${config-path}/compare/**", "!$test"]
          deny:
            - { pkg: github.com/pgratchet/pgratchet/subscriber, desc: compare judges the workers from outside }
            - { pkg: github.com/pgratchet/pgratchet/apply, desc: compare judges the workers from outside }
            - { pkg: github.com/pgratchet/pgratchet/tablesync, desc: compare judges the workers from outside }
            - { pkg: github.com/pgratchet/pgratchet/seqsync, desc: compare judges the workers from outside }
        verify:
          files: ["${config-path}/internal/verify/**", "!$test"]
          deny:
            - { pkg: github.com/pgratchet/pgratchet/subscriber, desc: verify judges the workers from outside }
            - { pkg: github.com/pgratchet/pgratchet/apply, desc: verify judges the workers from outside }
            - { pkg: github.com/pgratchet/pgratchet/tablesync, desc: verify judges the workers from outside }
            - { pkg: github.com/pgratchet/pgratchet/seqsync, desc: verify judges the workers from outside }
        foundations:
          files:
            - ${config-path}/origin/**
            - ${config-path}/internal/**
            - "!${config-path}/internal/testbed/demo/**"
            - "!${config-path}/internal/verify/**"
            - "!$test"
          deny:
            - { pkg: github.com/pgratchet/pgratchet/subscriber, desc: imports point downwards }
            - { pkg: github.com/pgratchet/pgratchet/apply, desc: imports point downwards }
            - { pkg: github.com/pgratchet/pgratchet/tablesync, desc: imports point downwards }
            - { pkg: github.com/pgratchet/pgratchet/seqsync, desc: imports point downwards }
            - { pkg: github.com/pgratchet/pgratchet/compare, desc: imports point downwards }
            - { pkg: github.com/pgratchet/pgratchet/internal/verify, desc: imports point downwards }
        cmd:
          files: ["${config-path}/cmd/**", "!$test"]
          deny:
            - { pkg: github.com/pgratchet/pgratchet/apply, desc: the command goes through subscriber }
            - { pkg: github.com/pgratchet/pgratchet/tablesync, desc: the command goes through subscriber }
            - { pkg: github.com/pgratchet/pgratchet/seqsync, desc: the command goes through subscriber }
            - { pkg: github.com/pgratchet/pgratchet/origin, desc: the command goes through subscriber }
            - { pkg: github.com/pgratchet/pgratchet/internal, desc: the command goes through subscriber }
    revive:
      rules:
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,*testing.B,testing.TB"
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: var-declaration
  exclusions:
    presets:
      # Printing, Close, Flush and os.Remove.
      - std-error-handling
    rules:
      - linters: [errcheck]
        source: '^\s*defer .*\.Rollback\('

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
