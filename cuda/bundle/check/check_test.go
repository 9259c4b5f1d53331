package main

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"
)

func shell(name, script string) step {
	return step{name: name, seconds: 60, command: []string{"sh", "-c", script}}
}

// reportOf runs steps, and wants lines of the report to match patterns.
func reportOf(ctx context.Context, t *testing.T, h host, chosen []step, patterns ...string) (hasPassed bool) {
	t.Helper()
	var report strings.Builder
	var results []result
	for _, s := range chosen {
		results = append(results, s.run(ctx, h, &report))
	}
	hasPassed = summarize(&report, h, results)
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)^" + pattern).MatchString(report.String()) {
			t.Errorf("no line matches %q:\n%s", pattern, &report)
		}
	}
	return hasPassed
}

func TestNoStepStopsTheRest(t *testing.T) {
	t.Parallel()
	hangs := shell("hangs", "trap '' QUIT; sleep 600")
	hangs.seconds = 1
	renamed, silent := shell("renamed", "echo PASS"), shell("silent", "true")
	renamed.tests, silent.measures = []string{"TestGone"}, true
	chosen := []step{
		shell("fails", "echo '--- FAIL: TestA (0.1s)'; exit 1"), shell("raises", "echo ValueError; exit 1"),
		shell("crashes", "kill -SEGV $$"), hangs, renamed, silent, {name: "absent", command: []string{"./absent"}},
		shell("leaves", "sleep 600 &"),
	}
	if reportOf(t.Context(), t, host{}, chosen,
		"fails +FAILED .* TestA", "raises +FAILED .* ValueError", "crashes +FAILED .* segmentation fault",
		"hangs +FAILED .* did not end within 1s", "renamed +FAILED .* TestGone did not run",
		"silent +FAILED .* measured nothing", "absent +FAILED", "leaves +passed", "Steps of tests .* MISSED",
		`Result: FAILED \(steps: 1 passed, 7 failed, 0 skipped`) {
		t.Error("it has passed")
	}
}

func TestASkippedStepIsNeverShownAsPassed(t *testing.T) {
	const skipsB = `printf '=== RUN   TestA/b\n    a_test.go:1: no card\n--- PASS: TestA\n    --- SKIP: TestA/b\n'`
	needy, refused := shell("needy", "true"), shell("refused", "echo Error: Device not supported; exit 1")
	needy.needs, refused.unsupported = []string{torch}, []string{"Device not supported"}
	chosen := []step{needy, refused, shell("all", skipsB), shell("some", skipsB+"; echo '--- PASS: TestC'")}
	if !reportOf(t.Context(), t, host{lacks: map[string]string{torch: "no module"}}, chosen,
		"needy +skipped .* needs torch: no module", "refused +skipped .* Device not supported", "all +skipped .* no card",
		"some +passed.*\n  in part +skipped +TestA/b: no card", "Steps of tests .* not all were run") {
		t.Error("it has failed")
	}
	if reportOf(t.Context(), t, host{lacks: map[string]string{gpu: "none"}}, chosen, "some +skipped .* needs GPU") {
		t.Error("it has passed with no GPU")
	}
	late, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	if reportOf(late, t, host{}, chosen, "some +skipped .* the run had ended") {
		t.Error("it has passed with no time")
	}
}

func TestTargetsAreJudgedOnlyOnAGPU(t *testing.T) {
	speeds := shell("speeds", `cat <<END
BenchmarkKernel/yolo-16   100   2.5 µs/frame   71.5 %-of-copy
BenchmarkKernel/imagenet  100   39.9 %-of-copy
BenchmarkNVDECAlone-16    100   4000 frames/s
BenchmarkFFmpegAlone      1     5000 frames/s
BenchmarkToTorch/streams  1     4000 frames/s
END`)
	speeds.measures = true
	reportOf(t.Context(), t, host{}, []step{speeds}, "yolo kernel, of .* 70% +71.5% +met",
		"imagenet kernel, of .* 39.9% +MISSED", "16 streams .* 80.0% +MISSED", "yolo kernel, over .* not measured")
	reportOf(t.Context(), t, host{isTestDriver: true}, []step{speeds},
		`\[not a GPU\] BenchmarkKernel/yolo`, "yolo kernel, of .* 70% +- +left out")
}

func FuzzParse(f *testing.F) {
	f.Add("=== RUN   TestA\n    a_test.go:1: why\n--- SKIP: TestA (0s)\nBenchmarkB-2 1 3 x 4")
	f.Fuzz(func(t *testing.T, text string) {
		for _, test := range parse(strings.Split(text, "\n")).named("PASS") {
			if !strings.Contains(text, "--- PASS: "+test) {
				t.Errorf("%q has not passed", test)
			}
		}
	})
}
