//go:build long

package test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

// detectionsCase has rows of four corners and a score.
type detectionsCase struct {
	FPS    int
	Frames [][][5]float32
}

// tracks returns rows of four corners and an id.
func (c detectionsCase) tracks(t *testing.T) [][][5]float32 {
	process := plantest.AfterNMS(t, "tracker")
	tracks := make([][][5]float32, len(c.Frames))
	for frame, found := range c.Frames {
		var boxes []plan.Box
		for _, row := range found {
			boxes = append(boxes, plan.Box{Corners: [4]float32(row[:4]), Score: row[4]})
		}
		it := plantest.Detected(640, 480, time.Duration(frame)*time.Second/time.Duration(c.FPS), boxes)
		process(it)
		ids, err := tensor.Values[int64](it.Tensors["ids"])
		must(t, err)
		tracks[frame] = make([][5]float32, len(ids))
		for i, id := range ids {
			tracks[frame][i] = [5]float32(append(it.Boxes[i].Corners[:], float32(id)))
		}
	}
	return tracks
}

func TestLongTheTrackerScoresNoLowerThanByteTrack(t *testing.T) {
	const seeds, groups = "10", 12
	folder := t.TempDir()
	python := func(args ...string) string {
		command := exec.CommandContext(t.Context(), "../.deps/peers/bin/python", args...)
		command.Stderr = t.Output()
		printed, err := command.Output()
		must(t, err)
		return strings.TrimSpace(string(printed))
	}
	python("testdata/tracking.py", "make", folder, seeds)
	paths, _ := filepath.Glob(folder + "/*.case")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		text, err = json.Marshal(fromJSON[detectionsCase](t, text).tracks(t))
		must(t, err)
		must(t, os.WriteFile(strings.TrimSuffix(path, ".case")+".tracks", text, 0o600))
	}
	lines := strings.Split(python("testdata/tracking.py", "score", folder), "\n")
	if len(lines) != groups {
		t.Fatalf("the scores are %q", lines)
	}
	for _, line := range lines {
		scores := fromJSON[struct {
			Name         string
			Ours, Theirs [2]float64
		}](t, []byte(line))
		t.Logf("%s: MOTA and IDF1 are %.3f, and ByteTrack's %.3f", scores.Name, scores.Ours, scores.Theirs)
		if scores.Ours[0] < scores.Theirs[0] || scores.Ours[1] < scores.Theirs[1] {
			t.Errorf("%s: ByteTrack does better", scores.Name)
		}
	}
}
