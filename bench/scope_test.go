package main

import (
	"slices"
	"testing"
)

func TestPatternsSelectSteps(t *testing.T) {
	paths := []string{"Files", "Files/avx2", "Files/avx512", "Files/avx2/1920x1080-h264", "Files/avx2/640x360", "Loop"}
	for text, want := range map[string][]string{
		"Files/avx2/1920x1080": {"Files", "Files/avx2", "Files/avx2/1920x1080-h264"},
		"Loop|Files/512":       {"Files", "Files/avx512", "Loop"},
		"(Loop|Files)/512":     {"Files", "Files/avx512", "Loop"},
		"Files//640":           {"Files", "Files/avx2", "Files/avx512", "Files/avx2/640x360"},
	} {
		selected, err := parsePattern(text)
		if err != nil {
			t.Fatal(err)
		}
		got := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !selected.matches(path) })
		if !slices.Equal(got, want) {
			t.Errorf("%s selects %v, want %v", text, got, want)
		}
	}
}

func TestAFailedStepCleansUpAndTheNextOneRuns(t *testing.T) {
	var events []string
	note := func(event string) func() { return func() { events = append(events, event) } }
	root := newRoot(pattern{nil})
	root.run("part", func(sc *scope) {
		sc.run("failing", func(sc *scope) {
			sc.Cleanup(note("first cleanup"))
			sc.Cleanup(func() { sc.Fatal("on purpose") })
			sc.Cleanup(note("last cleanup"))
			sc.Fatal("on purpose")
			note("after the failure")()
		})
		sc.run("next", func(*scope) { note("next")() })
	})
	if !slices.Equal(events, []string{"last cleanup", "first cleanup", "next"}) || !root.failed.Load() {
		t.Errorf("got %v, and failed is %t", events, root.failed.Load())
	}
}
