package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/test/plantest"
)

// timeNMS times suppression beside torchvision's, with no threshold and no cap, and fails unless both keep the same
// boxes.
func timeNMS(sc *scope) {
	executor := newExecutor(sc)
	others := startStagePeers(sc)
	for _, count := range []int{100, 8400, 30000} {
		for _, classes := range []int{1, 80} {
			sc.run(fmt.Sprintf("%d/classes=%d", count, classes), func(sc *scope) {
				raceNMS(sc, executor, others, plantest.Crowd(rand.New(rand.NewPCG(1, 1)), count, classes))
			})
		}
	}
}

func raceNMS(sc *scope, executor plan.Executor, others peers, boxes []plan.Box) {
	const turn, iou = 5, 0.45
	pin(sc)
	s := plantest.SuppressionOf(boxes, iou)
	kept, err := executor.Suppress(s)
	sc.must(err)
	isNotKept := func(i int) bool { return !slices.Contains(kept[0], boxes[i]) }
	for name, indices := range ask[[]int](sc, others, map[string]any{"boxes": boxes, "iou": iou}) {
		if len(indices) != len(kept[0]) || slices.ContainsFunc(indices, isNotKept) {
			sc.Fatalf("%s keeps other boxes: %d, and we %d", name, len(indices), len(kept[0]))
		}
	}
	var ours []time.Duration
	theirs := map[string][]time.Duration{}
	for range *rounds {
		for range turn {
			start := time.Now()
			_, _ = executor.Suppress(s)
			ours = append(ours, time.Since(start))
		}
		for name, times := range ask[[]time.Duration](sc, others, map[string]any{"turn": turn}) {
			theirs[name] = append(theirs[name], times...)
		}
	}
	lead := fastest(theirs) / median(ours)
	sc.logf("%.3g ms, and the fastest peer takes %.3g times as long; %d boxes are kept", median(ours), lead, len(kept[0]))
}

// timeNMSOfAReply times all of nms on a YOLOv8 reply with 100 candidates over the threshold.
func timeNMSOfAReply(sc *scope) {
	executor := newExecutor(sc)
	reply := plantest.YOLOv8(100)
	start := time.Now()
	for range *rounds {
		_, err := executor.Suppress(reply)
		sc.must(err)
	}
	sc.logf("%v on average", time.Since(start)/time.Duration(*rounds))
}
