//go:build cuda

package test

import (
	"slices"
	"strings"
	"testing"
)

// The memory is the test driver's own account, and says nothing of a real card's.
func TestCUDAMemoryReachesPrometheus(t *testing.T) {
	daemon := startDaemon(t, freePorts+"device: cuda\nstreams: {s: 'lavfi:testsrc2=s=64x48:r=5'}")
	scraped := awaitExposition(t, daemon, `link="upload"`, `link="device"`, `link="publish"`)
	unseen := wantDocumented(t, scraped)
	if slices.ContainsFunc(unseen, func(name string) bool { return strings.HasPrefix(name, "streamd_device_") }) {
		t.Errorf("it does not export %v", unseen)
	}
	wantConventional(t, scraped)
	prometheus := startPrometheus(t, daemon)
	prometheus.awaitShippedQueries(true)
	prometheus.awaitData(dashboardQueries(t, ".*", "5s")["GPU memory in use A"].Expr+" > 0 < 0.9", false)
}
