package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/test/plantest"
)

const (
	trackingFrames, trackingFPS = 200, 25
	// trackingSide is that of the square in which 100 people walk.
	trackingSide = 1500
)

// timeTracking times tracker and zones together on 100 people, beside trackers' ByteTrack alone. Then it times them
// on ten times as many, in ten times the room and in the same.
func timeTracking(sc *scope) {
	pin(sc)
	others := startPeers(sc, newUnpinnedProcess(nil, "python", "bench/peers/tracking.py"))
	few := newCrowd(100, trackingSide)
	wide, dense := newCrowd(1000, trackingSide*math.Sqrt(10)), newCrowd(1000, trackingSide)
	var theirs []time.Duration
	for range *rounds {
		for _, each := range []*crowd{few, wide, dense} {
			each.track(sc)
		}
		request := map[string]any{"frames": few.frames, "fps": trackingFPS}
		theirs = append(theirs, ask[time.Duration](sc, others, request)["bytetrack"])
	}
	ours := median(few.times)
	sc.logf("100 objects: %.3g ms a frame, and ByteTrack %.3g ms. That is %.3g of its time; the target is under 0.2",
		ours, median(theirs), ours/median(theirs))
	sc.logf("1000 objects cost %.3g times as much, or %.3g times if ten times as dense; the target is under 30",
		median(wide.times)/ours, median(dense.times)/ours)
}

// crowd is people who walk in a square.
type crowd struct {
	side   int
	frames [][]plan.Box
	times  []time.Duration // of a frame, on average, in each round
}

func newCrowd(people int, side float64) *crowd {
	r := rand.New(rand.NewPCG(1, 1))
	return &crowd{side: int(side), frames: plantest.Walkers(r, people, side, trackingFrames, trackingFPS)}
}

// track fails unless nearly every box has an id, and the zones have counted.
func (c *crowd) track(sc *scope) {
	const list = `tracker, zones: {
  lines: {down: [[%[1]d, 0], [%[1]d, %[2]d]], across: [[0, %[1]d], [%[2]d, %[1]d]]},
  areas: {corner: [[0, 0], [%[1]d, 0], [%[1]d, %[1]d], [0, %[1]d]],
          arrow: [[0, %[2]d], [%[1]d, 0], [%[2]d, %[2]d], [%[1]d, %[1]d]]}}`
	process := plantest.AfterNMS(sc, fmt.Sprintf(list, c.side/2, c.side))
	tracked, events := 0, 0
	start := time.Now()
	for i, boxes := range c.frames {
		it := plantest.Detected(c.side, c.side, time.Duration(i)*time.Second/trackingFPS, boxes)
		process(it)
		tracked += len(it.Boxes)
		events += len(it.Events)
	}
	c.times = append(c.times, time.Since(start)/trackingFrames)
	if all := trackingFrames * len(c.frames[0]); tracked < all*95/100 || events == 0 {
		sc.Fatalf("%d of %d boxes were tracked, with %d events", tracked, all, events)
	}
}
