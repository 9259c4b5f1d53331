package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/streamd-io/streamd/client"
)

const (
	decodingAlone = "Decoding alone"
	// checkedFrame comes after the daemon has used all its slots once. Timing starts after it.
	checkedFrame = 12
)

var (
	scripts         = []string{"PyAV", "OpenCV", "torchcodec", "DALI"}
	fileContestants = append([]string{decodingAlone, streamd, "ffmpeg"}, scripts...)
	overDecoding    = map[int]float64{360: 1.25, 720: 1.15} // the targets below 1080p, by height
)

const filesMethod = "CPU time of the whole process, user and system, from an MP4 file to `yolo`, without its start. " +
	"streamd is the daemon with its embedded server, `pace: false` and `transport: shm`. " +
	"Decoding alone is a loop over the same libavcodec. " +
	"Each has one core, and they take short turns that add up to whole GOPs. " +
	"The clips have a keyframe every 30 frames and no B-frames. " +
	"The `ffmpeg` program is spared the padding and the delivery, " +
	"and most of torchcodec's memory is PyTorch's CUDA libraries. " +
	"Errors are in levels of 255, against the stages' float64 formulas."

func timeFiles(sc *scope) {
	s := newSection(sc, "files", "File to tensor", filesMethod)
	t := s.table("Clip", "Mbit/s", "Contestant", "CPU ms a frame", "Over decoding", "Peak MB", errorHead)
	leaveFirstCore(sc)
	for _, size := range allSizes {
		for _, c := range []clip{size, size.inH265()} {
			sc.run(c.name(), func(sc *scope) {
				entries := raceFiles(sc, c)
				for _, e := range entries {
					ratio := e.cost / entries[0].cost
					t.add(c, c.megabits(sc, lap), e.name, e.cost, ratio, e.peakMegabytes(sc), e.errors)
					if c == clip1080 {
						s.plot("A 1080p H.264 file to the same tensors: CPU ms a frame, less is better", e.name, e.cost)
					}
					if e.name == streamd {
						s.atMost("The daemon over decoding alone, "+c.String(), ratio, cmp.Or(overDecoding[c.height], 1.08))
					}
				}
			})
		}
	}
}

type entry struct {
	*contestant
	name, errors string
	saved        string  // the file with a script's checked tensor
	cost         float64 // in milliseconds a frame
}

// raceFiles keeps all contestants but one stopped, so that the machine's changing speed falls on all alike.
func raceFiles(sc *scope, c clip) (entries []*entry) {
	turn := lap / 3 * max(1, 1080/c.height) // in frames
	turns := 6 * *rounds
	path := c.file(sc, 4+turns*turn/lap)
	want := yoloOf(sc, c.decoded(sc, checkedFrame, checkedFrame)[0])
	for _, name := range fileContestants {
		e := &entry{contestant: newContestant(1), name: name}
		entries = append(entries, e)
		if slices.Contains(scripts, name) { // their imports are slow, so all cores share them
			e.saved = filepath.Join(sc.tempDir(), "tensor")
			e.run(sc, script(len(cores), name, c, path, "--save", fmt.Sprint(checkedFrame), e.saved))
		}
	}
	for _, e := range entries {
		if got := e.open(sc, c, path, want); got != nil {
			e.errors = offBy(sc, e.name, got, want).String()
		}
	}
	spent, done := make([]float64, len(entries)), make([]int, len(entries))
	for i, e := range entries {
		spent[i], done[i] = e.milliseconds(sc), e.total(sc)
	}
	goals := slices.Clone(done)
	for n := range turns {
		for i, e := range entries {
			if e.hasTurn(n) {
				goals[i] += turn
				e.processes[0].resume(sc)
				e.runTo(sc, goals[i])
			}
		}
	}
	for i, e := range entries {
		e.cost = (e.milliseconds(sc) - spent[i]) / float64(e.total(sc)-done[i])
	}
	return entries
}

// hasTurn spends the time where it counts: twice as much on the two that the target rests on, and a single GOP on
// those far behind.
func (e *entry) hasTurn(n int) bool {
	switch e.name {
	case streamd, decodingAlone:
		return true
	case "torchcodec", "DALI":
		return n%(2**rounds) == 0
	}
	return n%2 == 0
}

func (c *contestant) runTo(sc *scope, frames int) {
	c.await(sc, frames)
	c.processes[0].pause(sc)
}

// open leaves a contestant warmed up and paused, and returns its tensor of the checked frame.
func (e *entry) open(sc *scope, c clip, path string, want []byte) (got []byte) {
	switch e.name {
	case decodingAlone:
		e.run(sc, newProcess(1, peerEnvironment, "bin/decode-alone", path)).runTo(sc, checkedFrame+1)
		return nil
	case streamd:
		got = checkedTensor(sc, e.daemon(sc, 1, []string{path}, yoloStream))
		e.listen(sc).await(sc, 1)
		e.processes[0].pause(sc)
		return got
	case "ffmpeg":
		return e.openFFmpeg(sc, c, path, want)
	}
	e.processes[0].awaitPause(sc)
	e.await(sc, checkedFrame+1)
	move(sc, e.processes[0].Process.Pid, cores[:1])
	return sc.read(e.saved)
}

// openFFmpeg converts in one step, its quickest way to float. The pad filter would write the padding for every frame,
// and has no float formats, so the checked tensor takes its padding from want.
func (e *entry) openFFmpeg(sc *scope, c clip, path string, want []byte) []byte {
	height := (c.height*640 + c.width/2) / c.width
	filters := fmt.Sprintf("-threads 1 -filter_threads 1 -i %s -vf scale=640:%d:flags=fast_bilinear,format=gbrpf32le",
		path, height)
	command := "ffmpeg -nostdin -v error " + filters + " -stats_enc_pre pipe:1 -stats_enc_pre_fmt 0 -f null -"
	e.run(sc, newProcess(1, peerEnvironment, strings.Fields(command)...)).runTo(sc, checkedFrame+1)

	oneFrame := fmt.Sprintf(",trim=start_frame=%d -fps_mode passthrough -frames:v 1 -f rawvideo", checkedFrame)
	gbr := sc.read(ffmpeg(sc, "tensor", filters+oneFrame, nil))
	got := slices.Clone(want)
	for i, plane := range slices.Collect(slices.Chunk(gbr, len(gbr)/3)) {
		copy(got[(i+1)%3*len(got)/3+(640-height)/2*640*4:], plane)
	}
	return got
}

func checkedTensor(sc *scope, daemon *contestant) []byte {
	frames, err := client.Subscribe(daemon.conn, "streamd.frames.0")
	sc.must(err)
	defer frames.Close()
	ctx, cancel := context.WithTimeout(sc.ctx, time.Minute)
	defer cancel()
	for {
		message, err := frames.Next(ctx)
		sc.must(err)
		if message.Samples[0].Index%lap == checkedFrame {
			defer message.Release()
			return slices.Clone(message.Image().Data)
		}
		message.Release()
	}
}
