# Everything that make installs goes into .deps/, and everything it builds into bin/ and build/.
DEPS := $(CURDIR)/.deps
NATIVE := $(DEPS)/native
ONNX := $(DEPS)/onnx
TOOLS := $(DEPS)/tools
PEERS := $(DEPS)/peers
LOADERS := $(DEPS)/loaders
DEPLOY := $(DEPS)/deploy
S3 := $(DEPS)/s3
SASS := $(DEPS)/sass
WHEEL := $(DEPS)/wheel
CUDA = $(NATIVE)/targets/x86_64-linux
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))) $(MAMBA_EXE) $(CONDA_EXE))
TEST_DRIVER := build/test-driver
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
STAMP = -ldflags '-X main.release=$(VERSION)'

export CGO_ENABLED := 1
export PKG_CONFIG = $(NATIVE)/bin/pkg-config
export PKG_CONFIG_PATH = $(NATIVE)/lib/pkgconfig
export CGO_CFLAGS = -O2 -g -Wno-deprecated-declarations -I$(NATIVE)/include -I$(CUDA)/include
export CGO_LDFLAGS = -L$(CUDA)/lib/stubs -Wl,--enable-new-dtags,-rpath,$(NATIVE)/lib:$(ONNX)/lib

# The source and the model reach the shell as variables, so that any character in them stays text.
unexport SOURCE MODEL
run: export STREAMD_MODEL := $(value MODEL)
run: export STREAMD_SOURCE := $(or $(value SOURCE),lavfi:testsrc2=size=1280x720:rate=10)

# The tests run the ffmpeg, ptxas and python that were installed here, not the user's.
WITH_TOOLS := PATH="$(TOOLS)/bin:$(NATIVE)/bin:$$PATH"
ON_TEST_DRIVER := LD_LIBRARY_PATH=$(CURDIR)/$(TEST_DRIVER)

.PHONY: run build test test-race test-long test-image soak lint bench bench-stages bench-models bench-replay generate
.PHONY: test-driver gpu-bundle gpu-bundle-folder dist dist-folder wheel wheel-programs native clean prerequisites bin/streamd bin/streamd-cuda bin/bench
.DELETE_ON_ERROR:

build: bin/streamd bin/streamd-cuda

run: build
	@echo 'To watch the tensors arrive, run this in another terminal: bin/streamd tap'
	@exec bin/streamd run --source="$$STREAMD_SOURCE" $${STREAMD_MODEL:+--model="$$STREAMD_MODEL"} $(ARGS)

bin/streamd: native
	go build $(STAMP) -o $@ ./cmd/streamd

bin/streamd-cuda: native
	go build $(STAMP) -tags cuda -o $@ ./cmd/streamd

# The end-to-end tests mostly wait, so they start first, and the others run beside them.
define go_tests
	$(WITH_TOOLS) go test $(1) ./test ./...
	$(ON_TEST_DRIVER) go test $(1) -tags cuda ./cuda
	$(ON_TEST_DRIVER) $(WITH_TOOLS) go test $(1) -tags cuda -run CUDA ./test
endef

test: build test-driver $(TEST_DRIVER)/selftest $(TOOLS)/ready
	$(TEST_DRIVER)/selftest
	$(call go_tests,-timeout 20m)
	$(WITH_TOOLS) $(TOOLS)/bin/python -m pytest -q python

# The race detector needs a build of its own, and makes the tests several times slower.
test-race: build test-driver $(TOOLS)/ready
	$(call go_tests,-race -timeout 30m)

test-long: test-race test-arm64 gpu-bundle dist wheel $(PEERS)/ready $(LOADERS)/ready $(DEPLOY)/installed $(S3)/installed $(SASS)/installed
	go test -tags simde -short -run '/avx512' ./cpu
	$(ON_TEST_DRIVER) PATH="$(SASS)/bin:$(NATIVE)/bin:$$PATH" go test -tags cuda,long -count 1 -v -run Long ./cuda
	$(ON_TEST_DRIVER) $(WITH_TOOLS) go test -tags cuda,long -count 1 -v -run LongCUDA ./test
	$(WITH_TOOLS) go test -tags long -count 1 -timeout 60m -p 1 -v -run Long ./ingest/... ./test

# This needs root, buildah and debootstrap.
test-image: test-driver
	packaging/local-image.sh localhost/streamd-test
	$(WITH_TOOLS) STREAMD_TEST_IMAGE=localhost/streamd-test go test -tags long -count 1 -v -run LongTheImage ./test

TIME := 20m
CAMERAS := 18
SEED := 1
soak: bin/streamd
	$(WITH_TOOLS) go test -tags long -count 1 -timeout 0 -v -run LongSoak ./test -soak.time $(TIME) -soak.cameras $(CAMERAS) -soak.seed $(SEED)

# The linter's cache holds paths, so one that checkouts share reports findings in another checkout's files.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/build/lint-cache
lint: $(NATIVE)/installed $(TOOLS)/ready
	go mod tidy -diff
	go vet -tags cuda,long ./...
	$(TOOLS)/bin/golangci-lint run
	$(TOOLS)/bin/ruff check .
	$(TOOLS)/bin/ruff format --check .
	$(TOOLS)/bin/mypy python/streamd_client packaging/wheel/streamd_daemon examples bench/peers

# PART is a pattern such as Files, Files/avx2/1920x1080 or 'Loop|Latency'.
bench: PART := Pass|Files|Cameras|Streams|Sizing|Cores|Less|Idle|Filters|Loop|Workers|Latency|Delivery
bench: ROUNDS := 3
DAEMON := bin/streamd
RESULTS := build/bench
BENCH = bin/bench -part '$(PART)' -rounds $(ROUNDS) -daemon '$(DAEMON)' -folder '$(RESULTS)' $(ARGS)
bench: bin/bench $(DAEMON) bin/decode-alone $(LOADERS)/ready
	PATH="$(NATIVE)/bin:$(LOADERS)/bin:$$PATH" $(BENCH)
	@sed -n '/^## Targets/,$$p' $(RESULTS)/results.md
	@echo 'The tables are in $(RESULTS)/results.md, and the chart is $(RESULTS)/chart.svg'

bin/bench: $(NATIVE)/installed
	go build -o $@ ./bench

bin/decode-alone: bench/peers/decode.c $(NATIVE)/installed
	mkdir -p $(@D)
	$(CC) -O2 -o $@ $< $$($(PKG_CONFIG) --cflags --libs libavformat libavcodec libavutil) $(CGO_LDFLAGS)

bench-stages: PART := Stages|NMS
bench-stages: ROUNDS := 10
bench-stages: bin/bench $(PEERS)/ready
	PATH="$(PEERS)/bin:$$PATH" $(BENCH)

# Answers needs STREAMD_TEST_YOLOX and STREAMD_TEST_VIDEO.
bench-models: PART := Answers|Tracking
bench-models: ROUNDS := 3
bench-models: bin/bench $(DAEMON) $(PEERS)/ready
	PATH="$(PEERS)/bin:$(NATIVE)/bin:$$PATH" $(BENCH)

bench-replay: PART := Replay|Training
bench-replay: ROUNDS := 1
bench-replay: bin/bench $(DAEMON) $(LOADERS)/ready
	PATH="$(LOADERS)/bin:$(NATIVE)/bin:$$PATH" $(BENCH)

generate: $(NATIVE)/installed
	$(WITH_TOOLS) go generate ./internal/plan ./cuda
	go build -o bin/streamd ./cmd/streamd
	bin/streamd stages >docs/stages.md
	bin/streamd schema >configs/schema.json

test-driver: $(TEST_DRIVER)/libcuda.so.1
include cuda/testdriver/build.mk
include cpu/arm64.mk

gpu-bundle: gpu-bundle-folder
	$(WITH_TOOLS) cuda/bundle/pack.sh build/gpu-bundle

gpu-bundle-folder: build $(TOOLS)/ready
	go test -c -tags cuda -o build/cuda.test ./cuda
	go test -c -tags cuda -o build/e2e.test ./test
	$(WITH_TOOLS) cuda/bundle/lay-out.sh $(NATIVE) $(TOOLS)/bin/python build/gpu-bundle \
		bin/streamd bin/streamd-cuda build/cuda.test build/e2e.test

dist: dist-folder
	tar -C build/dist --sort=name --owner=0 --group=0 --numeric-owner -czf build/streamd-linux-amd64.tar.gz streamd
	@du -h build/streamd-linux-amd64.tar.gz

dist-folder: build
	packaging/dist.sh $(NATIVE) $(ONNX) build/dist/streamd bin/streamd bin/streamd-cuda

wheel: wheel-programs
	packaging/wheel/build.sh $(WHEEL) build/wheel build/wheels build/wheel-programs/streamd build/wheel-programs/streamd-cuda
	@du -h build/wheels/*.whl

# They are built against an old glibc. Without -B and -L, Debian's gcc would still take its own, and without
# -idirafter, gorgonia.org/cu would put the host's headers first.
SYSROOT := $(WHEEL)/x86_64-conda-linux-gnu/sysroot
OLD_GLIBC := --sysroot=$(SYSROOT) -B$(SYSROOT)/usr/lib64 -L$(SYSROOT)/usr/lib64 -L$(WHEEL)/lib -idirafter /usr/include
wheel-programs: override NATIVE := $(WHEEL)
wheel-programs: IN_SYSROOT := CC='$(CC) $(OLD_GLIBC)' CXX='$(CXX) $(OLD_GLIBC)'
wheel-programs: $(WHEEL)/installed
	$(IN_SYSROOT) go build -trimpath $(STAMP) -o build/wheel-programs/streamd ./cmd/streamd
	$(IN_SYSROOT) go build -trimpath $(STAMP) -tags cuda -o build/wheel-programs/streamd-cuda ./cmd/streamd

native: $(NATIVE)/installed $(ONNX)/installed

clean:
	rm -rf bin build

need = command -v $(1) >/dev/null || { echo 'streamd needs $(2)' >&2; exit 1; }
prerequisites:
	@$(call need,go,Go 1.26 or later: install it from https://go.dev/dl/)
	@$(call need,$(firstword $(CC)),a C compiler: install gcc (Debian and Ubuntu: apt install build-essential))
	@$(call need,$(firstword $(CXX)),a C++ compiler: install g++ (Debian and Ubuntu: apt install build-essential))
	@test -d $(NATIVE) || $(call need,$(or $(CONDA),micromamba),micromamba or mamba or conda to fetch FFmpeg: install one from https://mamba.readthedocs.io)

# With DEPS=FOLDER other checkouts may be using the environments, and a fresh one's lists are always newer than they are.
$(DEPS)/%/installed: $(if $(filter file,$(origin DEPS)),deps/%.txt) | prerequisites
	rm -rf $(@D)
	$(or $(CONDA),micromamba) create --yes --prefix $(@D) --override-channels --channel conda-forge --file deps/$*.txt
	@touch $@

$(PEERS)/ready: WHEELS := torchdata==0.11.0 trackers==2.6.1 motmetrics==1.4.0
$(LOADERS)/ready: WHEELS := torch==2.16.0 torchvision==0.29.2 torchcodec==1.0.0 decord==0.6.0 opencv-python-headless==5.1.0.95 av==18.1.1
$(TOOLS)/ready $(PEERS)/ready $(LOADERS)/ready: %/ready: %/installed
	$(@D)/bin/python -m pip install --quiet --root-user-action ignore 'nats-py[nkeys]>=2.17,<3' $(WHEELS)
	@touch $@
