version: "2"
run:
  build-tags: [cuda, long]
linters:
  enable: [depguard, errorlint, forbidigo, gocritic, lll, misspell, nilerr, revive, unconvert, unparam, usetesting]
  settings:
    gocritic:
      disabled-checks: [dupSubExpr] # it trips on the pointer checks that cgo generates
    lll:
      line-length: 120
    depguard:
      rules:
        floor-0:
          list-mode: lax
          files: ["${base-path}/internal/**", "${base-path}/tensor/**", "!$test"]
          allow:
            - github.com/streamd-io/streamd/internal
            - github.com/streamd-io/streamd/tensor
          deny: &other-floors
            - pkg: github.com/streamd-io/streamd
              desc: a package imports only from lower floors and from its own folder; see docs/architecture.md
        ingest:
          list-mode: lax
          files: ["${base-path}/ingest/**", "!$test"]
          allow:
            - github.com/streamd-io/streamd/internal
            - github.com/streamd-io/streamd/tensor
            - github.com/streamd-io/streamd/ingest
          deny: *other-floors
        stages:
          list-mode: lax
          files: ["${base-path}/stages/**", "!$test"]
          allow:
            - github.com/streamd-io/streamd/internal
            - github.com/streamd-io/streamd/tensor
            - github.com/streamd-io/streamd/stages
          deny: *other-floors
        floor-1:
          list-mode: lax
          files: ["${base-path}/cpu/**", "${base-path}/cuda/**", "${base-path}/sink/**", "${base-path}/client/**", "!$test"]
          allow:
            - github.com/streamd-io/streamd/internal
            - github.com/streamd-io/streamd/tensor
          deny: *other-floors
        model:
          list-mode: lax
          files: ["${base-path}/model/**", "!$test"]
          allow:
            - github.com/streamd-io/streamd/internal
            - github.com/streamd-io/streamd/tensor
            - github.com/streamd-io/streamd/model
          deny: *other-floors
        pipeline:
          list-mode: lax
          files: ["${base-path}/pipeline/**", "!$test"]
          allow:
            - github.com/streamd-io/streamd/internal
            - github.com/streamd-io/streamd/tensor
            - github.com/streamd-io/streamd/ingest
            - github.com/streamd-io/streamd/stages
            - github.com/streamd-io/streamd/cpu
            - github.com/streamd-io/streamd/cuda
            - github.com/streamd-io/streamd/model
            - github.com/streamd-io/streamd/sink
            - github.com/streamd-io/streamd/client
            - github.com/streamd-io/streamd/pipeline
          deny: *other-floors
        dataset:
          list-mode: lax
          files: ["${base-path}/dataset/**", "!$test"]
          allow:
            - github.com/streamd-io/streamd/internal
            - github.com/streamd-io/streamd/tensor
            - github.com/streamd-io/streamd/ingest
            - github.com/streamd-io/streamd/stages
            - github.com/streamd-io/streamd/cpu
            - github.com/streamd-io/streamd/cuda
            - github.com/streamd-io/streamd/model
            - github.com/streamd-io/streamd/sink
            - github.com/streamd-io/streamd/client
            - github.com/streamd-io/streamd/dataset
          deny: *other-floors
        daemon:
          list-mode: lax
          files: ["${base-path}/daemon/**", "${base-path}/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/streamd-io/streamd/test, desc: only tests and the benchmark use these}
        ffmpeg:
          list-mode: lax
          files: [$all, "!${base-path}/ingest/av/**"]
          deny:
            - {pkg: github.com/asticode/go-astiav, desc: only ingest/av touches FFmpeg}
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
      - {source: '`key:"', linters: [lll]} # a struct tag cannot be split
formatters:
  enable: [gofmt]
