package pipeline

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
)

func stillFile(t *testing.T, source string) string {
	t.Helper()
	return testmedia.FFmpeg(t, "still.mp4", "-f lavfi -i "+source+fmt.Sprintf(x264, 10)+"bframes=2")
}

func TestASleepingStreamHasItsHeartbeatsAtKeyframes(t *testing.T) {
	t.Parallel()
	file := stillFile(t, scene(100))
	for _, fps := range []string{"null", "0.7"} { // with the second, no keyframe is the first frame of its 1/fps
		v := view(t, file, "motion: {idle: 500ms, heartbeat: 2500ms}, fps: "+fps)
		report := v.end(t)
		if got := v.indexes(); len(got) != 4 || got[2]%10 != 0 || report.Decoding.Count > 45 {
			t.Errorf("with fps %s, got %v after decoding %d", fps, got, report.Decoding.Count)
		}
	}
}

func TestWhatNeedsEveryFrameKeepsAStreamAwake(t *testing.T) {
	t.Parallel()
	file := stillFile(t, scene(60, move{45, 2}))
	for _, keys := range []string{
		"outputs: {a: {motion: {IDLE}}, b: {motion: true}}",
		"motion: {IDLE}, decode_all: true",
	} {
		if share := compareWithAwake(t, file, keys); share != 1 {
			t.Errorf("with %s, %.2f of the frames were decoded", keys, share)
		}
	}
	compareWithAwake(t, file, "motion: {IDLE}, keyframes_only: true")
	compareWithAwake(t, file, "motion: {IDLE}, clip: {frames: 8, stride: 2, step: 3}")
}

func TestIdleKeepsTheNeighboursForDeinterlacing(t *testing.T) {
	t.Parallel()
	source := scene(100, move{41, 3}, move{79, 3}) + ",setfield=tff"
	file := testmedia.FFmpeg(t, "i.mp4", "-f lavfi -i "+source+fmt.Sprintf(x264, 10)+"tff=1")
	if share := compareWithAwake(t, file, "motion: {IDLE}, deinterlace: true"); share > 0.8 {
		t.Errorf("%.2f of the frames were decoded", share)
	}
}

func TestALoopLosesNoChangeAtItsEnd(t *testing.T) {
	t.Parallel()
	file := stillFile(t, scene(56, move{53, 2}))
	v := view(t, file, sleepy+", loop: true")
	v.awaitMessages(t, 9)
	v.stop()
	v.end(t)
	if got := v.indexes()[:9]; !slices.Equal(got, []int64{0, 53, 54, 0, 53, 54, 0, 53, 54}) {
		t.Errorf("got the frames %v", got)
	}
}

func TestALearntClockLetsAStreamSleep(t *testing.T) {
	t.Parallel()
	// It looks the same at each keyframe, as the even digits of a real one may in places.
	const clock = ",scale=640:256,drawbox=x=16:y=8:w=16:h=8:c=white:t=fill:enable='lt(mod(t+0.5,2),1)'" +
		",drawbox=x=48:y=8:w=16:h=8:c=white:t=fill:enable='lt(mod(t+0.5,4),2)'"
	source := "-f lavfi -i " + scene(360, move{333, 2}) + clock + " -preset ultrafast"
	file := testmedia.FFmpeg(t, "clock.mp4", source+fmt.Sprintf(x264, 20)+"bframes=0")
	if share := compareWithAwake(t, file, "motion: {IDLE}"); share > 0.5 {
		t.Errorf("%.2f of the frames were decoded", share)
	}
}

// finder is a model that finds a box in so many frames, and then none.
type finder struct {
	faults
	left int
}

func (f *finder) Reserve(context.Context) model.Turn { return f }

func (f *finder) Infer(context.Context, wire.Message) (model.Reply, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	box := make([]float32, 6)
	if f.left > 0 {
		box = []float32{10, 10, 40, 40, 0.9, 0}
	}
	f.left--
	return model.Reply{Outputs: map[string]tensor.Tensor{"found": tensor.Of(box, 1, 1, 6)}, Release: func() {}}, nil
}

func TestALiveTrackKeepsAStreamAwake(t *testing.T) {
	t.Parallel()
	file := stillFile(t, scene(200))
	const keys = "motion: {idle: 500ms, heartbeat: 2s}, pipeline: [detect: m, nms: end_to_end, tracker: {keep: 150ms}]"
	var decoded []uint64
	for _, sightings := range []int{0, 3, 100} {
		v := view(t, file, keys, exporting, func(_ *viewing, options *chain.Options) {
			options.Models = func(plan.Model) model.Model { return &finder{left: sightings} }
		})
		decoded = append(decoded, v.end(t).Decoding.Count)
	}
	if decoded[0] > 50 || decoded[1] < decoded[0]+50 || decoded[1] > 170 || decoded[2] != 200 {
		t.Errorf("with no track, one that ends and one that lasts, %v frames were decoded", decoded)
	}
}
