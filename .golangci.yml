version: "2"
linters:
  default: standard
  enable: [revive, errorlint, misspell, unconvert, unparam]
  settings:
    revive:
      rules:
        - name: exported
        - name: package-comments
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
