version: "2"

run:
  allow-parallel-runners: true
  build-tags: [manpages]

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gocritic
    - lll
    - misspell
    - revive
    - unconvert
    - unparam
  settings:
    depguard:
      rules:
        one-json-package:
          deny:
            - pkg: encoding/json
              desc: use github.com/go-json-experiment/json/v1, which has the same API and is faster
    lll:
      line-length: 120
      tab-width: 4
    errcheck:
      exclude-functions:
        # Clean-up, and output that has nowhere to report its own failure.
        - os.Remove
        - os.RemoveAll
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
  exclusions:
    rules:
      # Code that writes a file checks Close or Sync itself; the rest only read.
      - linters: [errcheck]
        text: 'Error return value of `.*\.Close` is not checked'

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [rcache]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
