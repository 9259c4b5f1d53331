package bench

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/test/testmedia"
)

const (
	decodingAlone = "Decoding alone"
	// checkedFrame comes after the daemon has used all its slots once. Timing starts after it.
	checkedFrame = 12
)

var (
	scripts         = []string{"PyAV", "OpenCV", "torchcodec", "DALI"}
	fileContestants = append([]string{decodingAlone, streamd, "ffmpeg"}, scripts...)
)

func BenchmarkFiles(b *testing.B) { atEachLevel(b, timeFiles) }

func timeFiles(b *testing.B) {
	s := newSection(b, "files", "File to tensor", "CPU time of the whole process, user and system, from an MP4 file to `yolo`, without its start. "+
		"streamd is the daemon with its embedded server, `pace: false` and `transport: shm`. Decoding alone is a loop over the same libavcodec. "+
		"Each has one core, and they take short turns that add up to whole GOPs. The clips have a keyframe every 30 frames and no B-frames. "+
		"The `ffmpeg` program is spared the padding and the delivery, and most of torchcodec's memory is PyTorch's CUDA libraries. "+
		"Errors are in levels of 255, against the stages' float64 formulas.")
	t := s.table("Clip", "Mbit/s", "Contestant", "CPU ms a frame", "Over decoding", "Peak MB", errorHead)
	stepAside(b)
	for _, size := range allSizes {
		for _, c := range []clip{size, size.inH265()} {
			step(b, c.name(), func(b *testing.B) {
				entries := raceFiles(b, c)
				for _, e := range entries {
					ratio := e.cost / entries[0].cost
					if t.add(c, c.megabits(b, lap), e.name, e.cost, ratio, e.peakMegabytes(b), e.errors); c == clip1080 {
						s.Chart = chart{"A 1080p H.264 file to the same tensors: CPU ms a frame, less is better", append(s.Chart.Bars, bar{e.name, e.cost})}
					}
					if e.name == streamd && c.height >= 1080 {
						s.atMost("The daemon over decoding alone, "+c.String(), ratio, 1.12)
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
func raceFiles(b *testing.B, c clip) (entries []*entry) {
	turn := lap / 3 * max(1, 1080/c.height) // in frames
	path, want := c.file(b, 4+6**rounds*turn/lap), yoloOf(b, c.decoded(b, checkedFrame, checkedFrame)[0])
	for _, name := range fileContestants {
		e := &entry{contestant: newContestant(1), name: name}
		if entries = append(entries, e); slices.Contains(scripts, name) { // their imports are slow, so all cores share them
			e.saved = filepath.Join(b.TempDir(), "tensor")
			e.run(b, script(len(cores), name, c, path, "--save", fmt.Sprint(checkedFrame), e.saved))
		}
	}
	for _, e := range entries {
		if got := e.open(b, c, path, want); got != nil {
			e.errors = offBy(b, e.name, got, want).String()
		}
	}
	spent, done := make([]float64, len(entries)), make([]int, len(entries))
	for i, e := range entries {
		spent[i], done[i] = e.milliseconds(b), e.total(b)
	}
	goals := slices.Clone(done)
	for n := range 6 * *rounds {
		for i, e := range entries {
			if e.hasTurn(n) {
				goals[i] += turn
				e.processes[0].resume(b)
				e.runTo(b, goals[i])
			}
		}
	}
	for i, e := range entries {
		e.cost = (e.milliseconds(b) - spent[i]) / float64(e.total(b)-done[i])
	}
	return entries
}

// hasTurn spends the time where it counts: twice as much on the two that the target rests on, and a single GOP on those far behind.
func (e *entry) hasTurn(n int) bool {
	switch e.name {
	case streamd, decodingAlone:
		return true
	case "torchcodec", "DALI":
		return n%(2**rounds) == 0
	}
	return n%2 == 0
}

func (c *contestant) runTo(b *testing.B, frames int) {
	c.await(b, frames)
	c.processes[0].pause(b)
}

// open leaves a contestant warmed up and paused, and returns its tensor of the checked frame.
func (e *entry) open(b *testing.B, c clip, path string, want []byte) (got []byte) {
	switch e.name {
	case decodingAlone:
		e.run(b, newProcess(1, peerEnvironment, "../bin/decode-alone", path)).runTo(b, checkedFrame+1)
		return nil
	case streamd:
		got = checkedTensor(b, e.daemon(b, 1, []string{path}, yoloStream, ""))
		e.listen(b).await(b, 1)
		e.processes[0].pause(b)
		return got
	case "ffmpeg":
		// One step is its quickest way to float. pad would write the padding for every frame, and has no float formats.
		height := (c.height*640 + c.width/2) / c.width
		filters := fmt.Sprintf("-threads 1 -filter_threads 1 -i %s -vf scale=640:%d:flags=fast_bilinear,format=gbrpf32le", path, height)
		e.run(b, newProcess(1, peerEnvironment, strings.Fields("ffmpeg -nostdin -v error "+filters+" -stats_enc_pre pipe:1 -stats_enc_pre_fmt 0 -f null -")...))
		e.runTo(b, checkedFrame+1)
		gbr := read(b, testmedia.FFmpeg(b, "tensor", fmt.Sprintf("%s,trim=start_frame=%d -fps_mode passthrough -frames:v 1 -f rawvideo", filters, checkedFrame)))
		got = slices.Clone(want)
		for i, plane := range slices.Collect(slices.Chunk(gbr, len(gbr)/3)) {
			copy(got[(i+1)%3*len(got)/3+(640-height)/2*640*4:], plane)
		}
		return got
	}
	e.processes[0].awaitPause(b)
	e.await(b, checkedFrame+1)
	move(b, e.processes[0].Process.Pid, cores[:1])
	return read(b, e.saved)
}

func checkedTensor(b *testing.B, daemon *contestant) []byte {
	frames, err := client.Subscribe(daemon.conn, "streamd.frames.0")
	must(b, err)
	defer frames.Close()
	ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
	defer cancel()
	for {
		message, err := frames.Next(ctx)
		must(b, err)
		if message.Samples[0].Index%lap == checkedFrame {
			defer message.Release()
			return slices.Clone(message.Image().Data)
		}
		message.Release()
	}
}
