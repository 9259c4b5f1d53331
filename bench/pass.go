package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/streamd-io/streamd/internal/cputime"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

// yoloOf is by the stages' float64 formulas.
func yoloOf(sc *scope, frame *tensor.Frame) []byte {
	return plantest.Reference(plantest.Bind(sc, "yolo", frame.Format, true), frame.Planes)
}

// deviation is the worst error, and the mean of the errors' sizes, in levels of 255.
type deviation struct{ worst, mean float64 }

func (d deviation) String() string { return fmt.Sprintf("%.0f, %.2f", d.worst, d.mean) }

// isClose is what the stages promise of the mean.
func (d deviation) isClose() bool { return d.mean < 0.25 }

// offBy holds streamd to its tolerance, and a peer only to making the same picture.
func offBy(sc *scope, name string, got, want []byte) (d deviation) {
	for at := 0; at < len(want); at += 4 {
		levels := 255 * math.Abs(plan.Load(got[at:], tensor.Float32)-plan.Load(want[at:], tensor.Float32))
		d.worst = max(d.worst, levels)
		d.mean += levels / float64(len(want)/4)
	}
	if !(d.mean < 8) || name == streamd && (d.worst > 2 || !d.isClose()) {
		sc.Fatalf("%s is off by %.1f levels at worst and %.2f on average, so it has not done the same work",
			name, d.worst, d.mean)
	}
	return d
}

const errorHead = "Error: worst, mean"

const passMethod = "A decoded yuv420p frame to `yolo`, 3×640×640 float32, " +
	"in a buffer that already holds its padding. The contestants take turns of a few frames on one core, " +
	"and each peer is shown with the setting whose median was the least, however far off it is. " +
	"The quickest setting of all with a mean error under 0.25 is shown too. " +
	"Errors are in levels of 255, against the stages' float64 formulas. " +
	memoryAlone + " reads a byte of each cache line in the rows that the result needs, and clears the result. " +
	"torchcodec and the `ffmpeg` program cannot be handed a decoded frame; both resize and convert with swscale."

func timePass(sc *scope) {
	s := newSection(sc, "pass", "Frame to tensor", passMethod)
	t := s.table("Frame", "Contestant", "Setting", "ms", "Over streamd", errorHead)
	pin(sc)
	others := startPeers(sc, newProcess(1, peerEnvironment, "python", "bench/peers/passes.py"))
	for _, c := range allSizes {
		sc.run(c.name(), func(sc *scope) {
			times, errors := racePass(sc, c, others)
			ours := times[streamd]
			fastestPeer := math.Inf(1)
			shown := map[string]bool{}
			closeShown := false
			byTime := func(x, y string) int { return cmp.Compare(times[x], times[y]) }
			for _, name := range slices.SortedFunc(maps.Keys(times), byTime) {
				sc.logf("%.2f ms: %s", times[name], name)
				peer, setting, _ := strings.Cut(name, "/")
				if peer == memoryAlone {
					t.add(c.size(), peer, setting, times[name], times[name]/ours, "")
					continue
				}
				if !shown[peer] || errors[name].isClose() && !closeShown {
					t.add(c.size(), peer, setting, times[name], times[name]/ours, errors[name])
				}
				if !shown[peer] && c == clip1080 {
					s.plot("A decoded 1080p frame to 3×640×640 float32: ms, less is better", peer, times[name])
				}
				shown[peer] = true
				if peer != streamd {
					fastestPeer = min(fastestPeer, times[name])
					closeShown = closeShown || errors[name].isClose()
				}
			}
			judgePass(s, c, fastestPeer/ours, ours/times[memoryAlone])
		})
	}
}

func judgePass(s *section, c clip, lead, overMemory float64) {
	againstPeer := "The fastest peer's pass over ours, from " + c.size()
	againstMemory := "Our pass over memory alone, from " + c.size()
	switch {
	case c.height >= 1080:
		s.atLeast(againstPeer, lead, 2)
		s.atMost(againstMemory, overMemory, 1.3)
	case c.height >= 720:
		s.overOne(againstPeer, lead)
		s.atMost(againstMemory, overMemory, 2)
	default:
		s.overOne(againstPeer, lead)
	}
}

// racePass returns the median milliseconds and the errors of every way.
func racePass(sc *scope, c clip, others peers) (medians map[string]float64, errors map[string]deviation) {
	pin(sc)
	inputs := c.decoded(sc, 1, 4) // several, so that none stays in a core's own caches
	executor := newExecutor(sc)
	job := &plan.Job{Plan: plantest.Bind(sc, "yolo", inputs[0].Format, true)}
	want := yoloOf(sc, inputs[0])
	out, release, err := executor.Allocate(len(want))
	sc.must(err)
	defer release()
	links, _ := executor.Chain(1)
	ours := func(in *[3]tensor.Plane) {
		job.In, job.Out = *in, out
		sc.must(plan.Run(links, job))
		job.Padded = true
	}
	content := job.Plan.Steps[0][0].Content
	ways, free := swscale(inputs[0].Format, content, out, level() == "avx512")
	defer free()
	ways[streamd] = ours
	errors = map[string]deviation{}
	ours(&inputs[0].Planes)
	for name, run := range ways {
		for plane := range slices.Chunk(out, len(out)/3) {
			clear(plane[4*content.Dx()*content.Min.Y : 4*content.Dx()*content.Max.Y])
		}
		run(&inputs[0].Planes)
		errors[name] = offBy(sc, name, out, want)
	}
	ways[memoryAlone] = trafficOf(&job.Plan.Steps[0][0], out)
	var files []any
	for _, frame := range inputs {
		_, file := stageCase{before: fromFrame}.input(sc, executor, frame)
		files = append(files, file)
	}
	for name, path := range ask[string](sc, others, map[string]any{"inputs": files, "folder": sc.tempDir()}) {
		errors[name] = offBy(sc, name, sc.read(path), want)
	}

	const turn, warmUp = 8, 2
	times := map[string][]time.Duration{}
	for range 3 * *rounds {
		for name, run := range ways {
			for i := range turn {
				start := cputime.Thread()
				run(&inputs[i%len(inputs)].Planes)
				if i >= warmUp {
					times[name] = append(times[name], cputime.Thread()-start)
				}
			}
		}
		for name, list := range ask[[]time.Duration](sc, others, map[string]any{"turn": turn}) {
			times[name] = append(times[name], list[warmUp:]...)
		}
	}
	medians = map[string]float64{}
	for name, list := range times {
		medians[name] = median(list)
	}
	return medians, errors
}

const (
	memoryAlone = "Memory alone"
	cacheLine   = 64
)

var touched byte //nolint:unused // it keeps the compiler from leaving the reads out

// trafficOf moves what a pass from yuv420p to planes of float32 must, and computes nothing.
func trafficOf(pass *plan.Pass, out []byte) way {
	rows, rowBytes := pass.Rows, 4*pass.Out.Width
	return func(in *[3]tensor.Plane) {
		var sum byte
		for y, first := range rows.First {
			for tap, weight := range rows.Weights[y*rows.Count:][:rows.Count] {
				for c := 0; c < len(in) && weight != 0; c++ {
					shift := min(c, 1)
					row := in[c].Data[(int(first)+tap)>>shift*in[c].Stride:][:pass.In.Width>>shift]
					for x := 0; x < len(row); x += cacheLine {
						sum += row[x]
					}
				}
			}
			for c := range in {
				clear(out[c*len(out)/3+(pass.Content.Min.Y+y)*rowBytes:][:rowBytes])
			}
		}
		touched = sum
	}
}
