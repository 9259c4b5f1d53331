# Cross-compiles the CPU executor's tests and runs them under qemu, which shows NEON's results and nothing of its speed.
ARM64_CC ?= aarch64-linux-gnu-gcc
ARM64_QEMU ?= qemu-aarch64

.PHONY: test-arm64
test-arm64:
	@for tool in $(firstword $(ARM64_CC)) $(firstword $(ARM64_QEMU)); do command -v $$tool >/dev/null || { \
		echo "test-arm64 needs $$tool (Debian and Ubuntu: apt install gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)" >&2; exit 1; }; done
	GOARCH=arm64 CC='$(ARM64_CC)' CGO_ENABLED=1 CGO_CFLAGS=-O2 CGO_LDFLAGS=-static go test -timeout 30m -exec '$(ARM64_QEMU)' -run /neon ./cpu $(ARGS)
