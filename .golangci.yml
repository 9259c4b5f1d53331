version: "2"
run:
  build-tags: [cuda, long]
linters:
  enable: [errorlint, forbidigo, gocritic, misspell, nilerr, revive, unconvert, unparam, usetesting]
  settings:
    gocritic:
      disabled-checks: [dupSubExpr] # it trips on the pointer checks that cgo generates
    misspell:
      ignore-rules: [streamd]
    forbidigo:
      forbid:
        - pattern: ^(panic|print|println|os\.Exit|fmt\.Print.*|log\.Fatal.*)$
          msg: only a main package prints or ends the process
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: "^((bench|cmd|examples)/|test/(main|shm)_test.go)", linters: [forbidigo]}
formatters:
  enable: [gofmt]
