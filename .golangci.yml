version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, unconvert, copyloopvar, revive]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-strings
        - name: indent-error-flow
        - name: var-naming
  exclusions:
    rules:
      - linters: [errcheck]
        text: "Close` is not checked"
formatters:
  enable: [gofmt]
