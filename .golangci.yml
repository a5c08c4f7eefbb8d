version: "2"

run:
  allow-parallel-runners: true
  build-tags: [manpages]

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - forbidigo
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
    forbidigo:
      # A replay is sound only if it sees every effect of a recipe.
      forbid:
        - pattern: '^(os|unix|syscall)\.(Ch(dir|mod|own|times)|Create.*|Getwd|L?[Ss]tat|Link|Mkdir.*|Open.*|Read(Dir|File|link)|Remove.*|Rename|Rmdir|Symlink|Truncate|Umask|Unlink|WriteFile)$'
          msg: go through package world
        - pattern: '^(filepath\.(Abs|EvalSymlinks|Glob|Walk.*)|exec\.(Command.*|LookPath)|disk\..*)$'
          msg: go through package world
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
      - linters: [forbidigo]
        path-except: ^internal/(python/(interp|stdlib)|recipe/buildapi)/
      - linters: [forbidigo]
        path: _test\.go$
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
