package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

const workersMethod = "RTSP cameras of %s at %d frames a second, and a Python model behind `serve` that sleeps. " +
	"A frame's age is from its arrival to the model's getting it. " +
	"The peer is the same worker as a plain member of the queue group, which is sent requests unasked."

const workersRate = 5

// workersCase has as many workers as it has delays, in seconds.
type workersCase struct {
	name             string
	sources          int
	delays           []string
	batched, ofFiles bool
}

func timeWorkers(sc *scope) {
	const slow, hung, maxAge = "0.3", "3600", 1000/workersRate + 50
	s := newSection(sc, "workers", "Slow, hung and fast models", fmt.Sprintf(workersMethod, clip360, workersRate))
	t := s.table("Case", "Worker", "Median age, ms", "Results a second", "Least served source over most")
	for _, c := range []workersCase{
		{name: "300 ms, 4 cameras", sources: 4, delays: []string{slow}},
		{name: "300 ms, 16 cameras", sources: 16, delays: []string{slow}},
		{name: "300 ms, 4 cameras in a batch", sources: 4, delays: []string{slow}, batched: true},
		{name: "10 ms, 4 cameras, one of two workers hangs", sources: 4, delays: []string{"0.01", hung}},
		{name: "No time, 4 unpaced files", sources: 4, delays: []string{"0"}, ofFiles: true},
		{name: "No time, 1 unpaced file", sources: 1, delays: []string{"0"}, ofFiles: true},
	} {
		sc.run(c.name, func(sc *scope) {
			runs := c.takeTurns(sc)
			var ages, rates [2]float64
			for i, name := range []string{"asks", "plain"} {
				slices.SortFunc(runs[i], func(a, b workersRun) int { return cmp.Compare(a.rate, b.rate) })
				run := runs[i][len(runs[i])/2]
				ages[i], rates[i] = run.age, run.rate
				t.add(c.name, name, run.age, run.rate, run.evenness)
			}
			if c.delays[0] == slow {
				s.atMost(c.name+": median age over a frame's interval and 50 ms", ages[0]/maxAge, 1)
			}
			s.atLeast(c.name+": results over a plain worker's", rates[0]/rates[1], 0.95)
		})
	}
}

type workersRun struct{ age, rate, evenness float64 }

// takeTurns returns the runs of a worker that asks, and of a plain one. A model that sleeps needs one long run,
// for enough frames. One that takes no time needs many short ones, since the machine's speed varies.
func (c workersCase) takeTurns(sc *scope) (runs [2][]workersRun) {
	turns, warmUp, period := 1, 6*time.Second, time.Duration(5**rounds)*time.Second
	if c.ofFiles {
		turns, warmUp, period = 3**rounds, time.Second, 2*time.Second
	}
	for range turns {
		for i, subject := range []string{"models.m", "models.*"} { // with a wildcard, serve does not ask
			sc.run(subject, func(sc *scope) { runs[i] = append(runs[i], c.measure(sc, subject, warmUp, period)) })
		}
	}
	return runs
}

func (c workersCase) measure(sc *scope, subject string, warmUp, period time.Duration) workersRun {
	const pipeline = "pipeline: [yolo, detect: models.m, nms: end_to_end]"
	sources := slices.Repeat([]string{clip360.file(sc, 10)}, c.sources)
	if !c.ofFiles {
		sources = newSite(sc, clip360, workersRate, c.sources).urls
	}
	ours := newContestant(c.sources)
	if c.batched {
		names := strings.Join(strings.Split("0123456789"[:c.sources], ""), ", ")
		ours.batches = fmt.Sprintf("b: {streams: [%s], %s}", names, pipeline)
		ours.daemon(sc, len(cores), sources, "transport: shm")
	} else {
		ours.daemon(sc, len(cores), sources, "transport: shm, "+pipeline)
	}
	for _, delay := range c.delays {
		ours.run(sc, script(len(cores), "sleep", clip360, ours.conn.ConnectedUrl(), subject, delay))
	}
	var published atomic.Int64
	_, err := ours.conn.Subscribe("streamd.detections.*", func(*nats.Msg) { published.Add(1) })
	sc.must(err)
	ours.reaches(sc, 1, warmUp)
	time.Sleep(warmUp)

	first, publishedBefore := ours.total(sc), published.Load()
	time.Sleep(period)
	rate := float64(published.Load()-publishedBefore) / period.Seconds()
	results, _ := ours.tally(sc)
	if len(results) == first {
		sc.Fatalf("the model gets nothing")
	}
	var ages []int
	counts := make([]float64, c.sources)
	for _, r := range results[first:] {
		ages = append(ages, r.value)
		counts[r.source]++
	}
	return workersRun{float64(middle(ages)), rate, slices.Min(counts) / slices.Max(counts)}
}
