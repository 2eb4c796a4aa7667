version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling, labelled, modelled, travelling]
  exclusions:
    presets: [std-error-handling]
