package pipeline

import (
	"context"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
)

// move is so many frames, from a first, in each of which a box goes further. So the change lasts.
type move struct{ first, frames int }

// scene is a filter graph of a noisy picture, ten frames to a second.
func scene(frames int, moves ...move) string {
	place := "0"
	for _, m := range moves {
		place += fmt.Sprintf("+4*clip(round(10*t)-%d,0,%d)", m.first-1, m.frames)
	}
	return fmt.Sprintf("color=0x404040:s=160x64:r=10[a];color=white:s=16x16:r=10[b];"+
		"[a][b]overlay=x='%s':y=24,noise=c0s=3:c0f=t,trim=end_frame=%d", place, frames)
}

// sent is what tells one message from another.
type sent struct {
	index, pts int64
	sum        uint32
}

// viewing is a stream that runs, and the sink that keeps what it sends.
type viewing struct {
	*Stream
	stop   func()
	ended  chan error
	before func() // each message

	mutex sync.Mutex
	sent  map[string][]sent // by subject
}

func (v *viewing) Send(route sink.Route, m wire.Message) error {
	if v.before != nil {
		v.before()
	}
	message, err := tensor.Decode(m.Body.Data)
	if err != nil {
		return err
	}
	v.mutex.Lock()
	defer v.mutex.Unlock()
	sample := m.Samples[0]
	sum := crc32.ChecksumIEEE(message.Tensors["image"].Data)
	v.sent[route.Subject] = append(v.sent[route.Subject], sent{sample.Index, sample.PTS, sum})
	return nil
}

// view starts the stream s, which has a source and more keys.
func view(t *testing.T, source, keys string, changes ...func(*viewing, *chain.Options)) *viewing {
	t.Helper()
	cfg := load(t, fmt.Sprintf("defaults: {pace: false}\nstreams: {s: {source: %q, %s}}", source, keys))
	ctx, stop := context.WithCancel(t.Context())
	v := &viewing{stop: stop, ended: make(chan error, 1), sent: map[string][]sent{}}
	options := chain.Options{Executor: newRig(t), Sink: v, MaxHoldUp: time.Hour} // a slow sink is no outage
	for _, change := range changes {
		change(v, &options)
	}
	streams, err := NewGroup(Options{Options: options}).Start(cfg.Streams)
	if err != nil {
		t.Fatal(err)
	}
	v.Stream = streams[0]
	go func() {
		defer close(v.ended)
		v.ended <- v.Run(ctx)
	}()
	t.Cleanup(func() { <-v.ended })
	return v
}

func exporting(_ *viewing, options *chain.Options) { options.Export = true }

// end waits for the stream's.
func (v *viewing) end(t *testing.T) status.Stream {
	t.Helper()
	if err := <-v.ended; err != nil {
		t.Error(err)
	}
	return countedStatus(t, v.Stream)
}

// countedStatus returns the status of a stream that has ended, and checks that each frame is in one count.
func countedStatus(t *testing.T, s *Stream) status.Stream {
	t.Helper()
	report := s.Status()
	for _, o := range report.Outputs {
		counted := int64(o.Published)
		for _, frames := range o.Dropped {
			counted += frames
		}
		if counted != report.Received {
			t.Errorf("of %d frames, %d were published, and dropped were %v", report.Received, o.Published, o.Dropped)
		}
	}
	return report
}

func (v *viewing) indexes() (indexes []int64) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	for _, each := range v.sent["frames.s"] {
		indexes = append(indexes, each.index)
	}
	return indexes
}

// compareWithAwake plays a file with and without idle, which stands for IDLE in the keys.
// It returns the share of the frames that was decoded with it.
func compareWithAwake(t *testing.T, file, keys string, changes ...func(*viewing, *chain.Options)) float64 {
	t.Helper()
	with := func(idle string) string { return strings.ReplaceAll(keys, "IDLE", "heartbeat: 1h"+idle) }
	awake, asleep := view(t, file, with(""), changes...), view(t, file, with(", idle: 500ms"), changes...)
	want, got := awake.end(t), asleep.end(t)
	for subject, frames := range awake.sent {
		if !slices.Equal(asleep.sent[subject], frames) {
			t.Errorf("with %s, %s got\n%v, want\n%v", keys, subject, asleep.sent[subject], frames)
		}
	}
	if got.Received != want.Received || len(awake.sent) == 0 {
		t.Errorf("with %s, %d frames were received, want %d", keys, got.Received, want.Received)
	}
	return float64(got.Decoding.Count) / float64(got.Received)
}

const (
	x264 = " -pix_fmt yuv420p -c:v libx264 -x264-params crf=16:scenecut=0:keyint=%d:"
	x265 = " -pix_fmt yuv420p -c:v libx265 -preset ultrafast -x265-params log-level=none:crf=16:scenecut=0:keyint=%d:"
)

var gopShapes = []struct {
	name, encoder string
	saves         bool
}{
	{"plain.mp4", x264 + "bframes=0", true},
	{"b-frames.mkv", x264 + "bframes=3:b-adapt=0", true},
	{"open.ts", x264 + "bframes=3:b-adapt=0:open-gop=1", true},
	{"bare.h264", x264 + "bframes=2:b-adapt=0", true},
	{"closed-h265.mp4", x265 + "bframes=0:open-gop=0", true},
	{"open-h265.ts", x265 + "bframes=3:b-adapt=0:open-gop=1", true},
	{"vp9.webm", " -pix_fmt yuv420p -c:v libvpx-vp9 -deadline realtime -cpu-used 8 -crf 12 -b:v 0 -g %d", true},
	{"mpeg2.ts", " -c:v mpeg2video -q:v 2 -bf 2 -sc_threshold 1000000000 -g %d", true},
	{"mjpeg.avi", " -c:v mjpeg -q:v 2 -g %d", false},
	{"refresh.mp4", x264 + "bframes=0:intra-refresh=1", false},
	{"timeless.avi", x264 + "bframes=2:b-adapt=0", false},
}

var sleepSeeds = flag.Uint64("sleep-seeds", 1, "how many scenes of each shape are played with and without idle")

func TestIdleGivesTheSameFramesForALastingChange(t *testing.T) {
	t.Parallel()
	const frames = 200
	for number, shape := range gopShapes {
		t.Run(shape.name, func(t *testing.T) {
			t.Parallel()
			for seed := range *sleepSeeds {
				random := rand.New(rand.NewPCG(seed, uint64(number)))
				gop, moves := 6+random.IntN(9), []move{}
				for range 3 {
					moves = append(moves, move{1 + random.IntN(frames-1), 1 + random.IntN(8)})
				}
				t.Logf("seed %d has a keyframe every %d frames, and the moves %v", seed, gop, moves)
				file := testmedia.FFmpeg(t, shape.name, "-f lavfi -i "+scene(frames, moves...)+fmt.Sprintf(shape.encoder, gop))
				if share := compareWithAwake(t, file, "motion: {IDLE}", exporting); shape.saves && share > 0.85 {
					t.Errorf("%.2f of the frames were decoded", share)
				}
				rate := 0.3 + 6*random.Float64()
				compareWithAwake(t, file, fmt.Sprintf("fps: %.2f, motion: {IDLE}", rate))
				const several = "outputs: {a: {motion: {IDLE, hold: 1500ms}}, b: {fps: %.2f, motion: {IDLE, area: 0.03}}}"
				compareWithAwake(t, file, fmt.Sprintf(several, rate/2))
			}
		})
	}
}
