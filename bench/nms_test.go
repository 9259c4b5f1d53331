package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/test/plantest"
)

// BenchmarkNMS times suppression beside torchvision's, with no threshold and no cap, and fails unless both keep the same boxes.
func BenchmarkNMS(b *testing.B) {
	executor := newExecutor(b)
	others := startPeers(b)
	for _, count := range []int{100, 8400, 30000} {
		for _, classes := range []int{1, 80} {
			b.Run(fmt.Sprintf("%d/classes=%d", count, classes), func(b *testing.B) {
				raceNMS(b, executor, others, plantest.Crowd(rand.New(rand.NewPCG(1, 1)), count, classes))
			})
		}
	}
}

func raceNMS(b *testing.B, executor plan.Executor, others peers, boxes []plan.Box) {
	const turn, iou = 5, 0.45
	pin(b)
	s := plantest.SuppressionOf(boxes, iou)
	kept, err := executor.Suppress(s)
	must(b, err)
	for name, indices := range ask[[]int](b, others, map[string]any{"boxes": boxes, "iou": iou}) {
		if len(indices) != len(kept[0]) || slices.ContainsFunc(indices, func(i int) bool { return !slices.Contains(kept[0], boxes[i]) }) {
			b.Fatalf("%s keeps other boxes: %d, and we %d", name, len(indices), len(kept[0]))
		}
	}
	ours, theirs := []time.Duration{}, map[string][]time.Duration{}
	for b.Loop() {
		for range turn {
			start := time.Now()
			_, _ = executor.Suppress(s)
			ours = append(ours, time.Since(start))
		}
		for name, times := range ask[[]time.Duration](b, others, map[string]any{"turn": turn}) {
			theirs[name] = append(theirs[name], times...)
		}
	}
	var medians []float64
	for _, times := range theirs {
		medians = append(medians, median(times))
	}
	report(b, median(ours), medians)
	b.ReportMetric(float64(len(kept[0])), "kept")
}

// BenchmarkNMSOfAReply times all of nms on a YOLOv8 reply with 100 candidates over the threshold.
func BenchmarkNMSOfAReply(b *testing.B) {
	executor := newExecutor(b)
	for s := plantest.YOLOv8(100); b.Loop(); {
		_, _ = executor.Suppress(s)
	}
}
