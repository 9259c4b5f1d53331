package pipeline

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/streamd-io/streamd/cpu"
	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
)

// relay plays one stream in several runs, each of which carries on from the bookmark of the last.
type relay struct {
	t        *testing.T
	config   string
	bookmark Bookmark

	mutex   sync.Mutex
	rows    map[string][]string // all that is sent of each frame, by subject
	left    int                 // messages until the run is stopped
	stop    func()
	refuses bool // the first message after the stop
}

func (r *relay) Send(route sink.Route, m wire.Message) error {
	message, err := tensor.Decode(m.Body.Data)
	if err != nil {
		return err
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.left--
	if r.left <= 0 && len(message.Samples) > 1 {
		time.Sleep(10 * time.Millisecond) // a slow server, behind which the next batch gets ready
	}
	if r.left == 0 {
		r.stop()
	}
	if r.left == -1 && r.refuses {
		return wire.ErrUnavailable
	}
	image := message.Tensors["image"].Data
	rows := slices.Collect(slices.Chunk(image, len(image)/len(message.Samples)))
	for i, sample := range message.Samples {
		sample.Arrival = 0
		text, _ := json.Marshal(sample)
		r.rows[route.Subject] = append(r.rows[route.Subject], fmt.Sprintf("%s %x", text, sha256.Sum256(rows[i])))
	}
	return nil
}

// run stops after so many messages. Its bookmark goes through JSON, as in a cluster.
func (r *relay) run(messages int) (status.Stream, error) {
	executor, err := cpu.New("")
	if err != nil {
		r.t.Fatal(err)
	}
	group := NewGroup(Options{Options: chain.Options{Executor: executor, Sink: r}})
	s := group.Add([]Order{{Stream: load(r.t, r.config).Streams[0]}}, 1)[0]
	s.threads = 1 // with more, the frame at which damage is noticed varies
	ctx, stop := context.WithCancel(r.t.Context())
	defer stop()
	r.left, r.stop = messages, stop
	s.Resume(r.bookmark)
	runErr := s.Run(ctx)
	group.Wait()
	bookmark, _ := s.Bookmark()
	text, _ := json.Marshal(bookmark)
	r.bookmark = Bookmark{}
	if err := json.Unmarshal(text, &r.bookmark); err != nil {
		r.t.Fatal(err)
	}
	return countedStatus(r.t, s), runErr
}

func newRelay(t *testing.T, source, keys string) *relay {
	config := fmt.Sprintf("defaults: {source: %q, pace: false}\n%s", source, keys)
	return &relay{t: t, config: config, rows: map[string][]string{}}
}

// stillScene has a burnt-in clock, and a light that is on now and then.
const stillScene = "-f lavfi -i color=gray:s=320x240:r=4:d=100," +
	"drawbox=8:8:8:8:white:fill:enable='lt(mod(t,2),1)',drawbox=99:99:64:64:white:fill:enable='gt(mod(t,23),20)'"

func TestAFileThatCarriesOnGivesWhatAnUnbrokenPlayDoes(t *testing.T) {
	const scene = "-f lavfi -i testsrc2=s=96x64:r=30000/1001:d=3"
	h264 := testmedia.FFmpeg(t, "a.mp4", scene+testmedia.H264)
	openGOP := testmedia.FFmpeg(t, "a.ts", scene+testmedia.H264+" -x264-params open-gop=1")
	mpeg4 := testmedia.FFmpeg(t, "a.avi", scene+" -c:v mpeg4 -bf 2")
	vp9 := testmedia.FFmpeg(t, "a.webm", scene+" -c:v libvpx-vp9 -g 10 -deadline realtime")
	h265 := testmedia.FFmpeg(t, "a.mkv",
		scene+" -c:v libx265 -x265-params log-level=none:keyint=10:open-gop=0:repeat-headers=1")
	trimmed := testmedia.FFmpeg(t, "trimmed.mp4", "-ss 0.45 -i "+h264+" -c copy")
	pictures := testmedia.FFmpeg(t, "%03d.png", scene)
	still := testmedia.FFmpeg(t, "still.mkv", stillScene+testmedia.H264)
	damaged := testmedia.FFmpeg(t, "damaged.mp4", scene+testmedia.H264)
	testmedia.SpoilSlice(t, damaged, 12)
	if err := os.WriteFile(fmt.Sprintf(pictures, 9), []byte("no picture"), 0o600); err != nil {
		t.Fatal(err)
	}
	const several = "outputs: {all: {pipeline: [{random_resized_crop: {width: 32, height: 32}}]}, " +
		"some: {fps: 7}, few: {fps: 0.7}}"
	const clips = "outputs: {shared: {clip: {frames: 5, stride: 3, step: 2}}, " +
		"apart: {clip: {frames: 2, step: 7}, fps: 20}, drawn: {clip: {frames: 3, step: 2}, pipeline: [random_flip]}}"
	for name, c := range map[string]struct {
		source, keys string
		step         int
	}{
		"several outputs": {h264, "streams: {s: {" + several + "}}", 11},
		"an open GOP":     {openGOP, "streams: {s: {" + several + "}}", 11},
		"AVI":             {mpeg4, "streams: {s: {fps: 11}}", 3},
		"VP9":             {vp9, "streams: {s: {fps: 11}}", 3},
		"H.265":           {h265, "streams: {s: {}}", 7},
		"an edit list":    {trimmed, "streams: {s: {}}", 7},
		"keyframes":       {h264, "streams: {s: {keyframes_only: true, fps: 2}}", 1},
		"a batch":         {h264, "streams: {s: {fps: 20}}\nbatches: {b: {streams: [s], size: 3}}", 2},
		"pictures":        {filepath.Join(filepath.Dir(pictures), "*.png"), "streams: {s: {fps: 11}}", 3},
		"a graph":         {"lavfi:testsrc2=s=96x64:d=2", "streams: {s: {fps: 11}}", 3},
		"damage":          {damaged, "streams: {s: {}}", 17},
		"motion":          {still, "streams: {s: {motion: {hold: 1s, heartbeat: 7s}}}", 3},
		"rare motion":     {still, "streams: {s: {fps: 1, motion: {heartbeat: 1h}}}", 1},
		"a sleep":         {still, "streams: {s: {motion: {heartbeat: 1h, idle: 2s, area: 0.01}}}", 1},
		"clips":           {h264, "streams: {s: {" + clips + "}}", 5},
		"clips in laps":   {h264, "streams: {s: {loop: true, fps: 4, clip: {frames: 3, stride: 2, step: 3}}}", 1},
		"clips of motion": {still, "streams: {s: {motion: {heartbeat: 7s}, clip: {frames: 4, stride: 2, step: 5}}}", 2},
		"a loop":          {h264, "streams: {s: {loop: true, " + several + "}}", 37},
		"motion in laps":  {h264, "streams: {s: {loop: true, fps: 4, motion: {area: 0.3, heartbeat: 2s}}}", 7},
	} {
		t.Run(name, func(t *testing.T) {
			const enough = 400 // messages of a loop
			whole, broken := newRelay(t, c.source, c.keys), newRelay(t, c.source, c.keys)
			_, wantErr := whole.run(min(enough, 100*c.step))
			isLoop := wantErr == nil && !whole.bookmark.Ended
			runs := 0
			var err error
			// A run that was stopped may have met the damaged file's end before its last frame was published.
			for ; (err == nil || broken.left <= 0) && !broken.bookmark.Ended && (!isLoop || runs < 8); runs++ {
				broken.refuses = runs%2 == 1
				_, err = broken.run(c.step)
			}
			if runs < 3 || fmt.Sprint(err) != fmt.Sprint(wantErr) || len(broken.rows) != len(whole.rows) {
				t.Errorf("after %d runs on %d subjects: %v, want %v", runs, len(broken.rows), err, wantErr)
			}
			if !isLoop { // once more, as when its node is lost
				if report, err := broken.run(1); report.Received > 0 || fmt.Sprint(err) != fmt.Sprint(wantErr) {
					t.Errorf("after its end, it read %d frames: %v", report.Received, err)
				}
			}
			for subject, want := range whole.rows {
				got := broken.rows[subject]
				if isLoop {
					both := min(len(got), len(want))
					got, want = got[:both], want[:both]
				}
				for i := range min(len(got), len(want)) {
					if got[i] != want[i] {
						t.Fatalf("message %d of %s is\n%s, want\n%s", i, subject, got[i], want[i])
					}
				}
				if len(got) != len(want) {
					t.Errorf("%s has %d frames, want %d", subject, len(got), len(want))
				}
			}
		})
	}
}

// Waiting for the frames that are left out would take longer than any test may.
func TestWhatWasPublishedIsNeitherDecodedNorWaitedFor(t *testing.T) {
	const scene = "-f lavfi -i testsrc2=s=32x32:r=1/5:d=2000"
	for source, canJump := range map[string]bool{
		testmedia.FFmpeg(t, "a.mp4", scene+testmedia.H264): true,
		testmedia.FFmpeg(t, "%03d.jpg", scene):             true,
		testmedia.FFmpeg(t, "a.ts", scene+testmedia.H264):  false,
	} {
		r := newRelay(t, source, "streams: {s: {}}")
		if _, err := r.run(350); err != nil {
			t.Fatal(err)
		}
		start := r.bookmark
		if (start.Keyframe != nil && start.Keyframe.Index > 300) != canJump {
			t.Fatalf("%s: the keyframe is %+v", source, start.Keyframe)
		}
		// resume returns the first frame of a paced run.
		resume := func(change func(*ingest.Keyframe)) string {
			r.bookmark, r.config = start, fmt.Sprintf("streams: {s: {source: %q}}", source)
			if canJump {
				r.bookmark.Keyframe = new(*start.Keyframe)
				change(r.bookmark.Keyframe)
			}
			clear(r.rows)
			report, err := r.run(1)
			if err != nil || report.Decoding.Count > 50 {
				t.Errorf("%s: it decoded %d frames: %v", source, report.Decoding.Count, err)
			}
			rows := r.rows["frames.s"]
			return fmt.Sprint(rows[:min(len(rows), 1)])
		}
		want := resume(func(*ingest.Keyframe) {})
		if got := resume(func(k *ingest.Keyframe) { k.Sum++; k.Index++ }); got != want {
			t.Errorf("%s: with a keyframe that is not found, it gave %s, want %s", source, got, want)
		}
		// Only a source that has jumped goes by the keyframe's time, and so takes the rest for published.
		if got := resume(func(k *ingest.Keyframe) { k.Played = 1 }); (got != want) != canJump {
			t.Errorf("%s: it gave %s, and before %s", source, got, want)
		}
	}
}
