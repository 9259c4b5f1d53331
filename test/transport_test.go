package test

import (
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/wire"
)

func TestTensorsForAGPUGoBySharedMemoryWithoutOne(t *testing.T) {
	const streams = "defaults: {transport: cuda}\nstreams: {a: 'lavfi:color=s=16x16', b: 'lavfi:color=s=16x16'}"
	config := configFilef(t, freePorts+"shm: %s\n"+streams, t.TempDir())
	start(t, "check", config).exits(0, "transport: cuda, or shm on a host with no GPU")
	p := start(t, "run", config, "--device", "cpu")
	kind := listen(t, p.natsURL(), "streamd.frames.a")().Header.Get(wire.HeaderBody)
	p.terminate()
	if kind != wire.Shared || strings.Count(p.text(), "travel by shared memory") != 1 {
		t.Errorf("it came by %q:\n%s", kind, p.text())
	}
}
