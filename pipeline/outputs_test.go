package pipeline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// recorder is a sink that keeps the indexes sent on each topic, and holds up the topic s.slow until it is freed.
type recorder struct {
	t       *testing.T
	free    chan struct{}
	mutex   sync.Mutex
	indexes map[string][]int64
}

func (r *recorder) Send(route sink.Route, m wire.Message) error {
	topic, meta, body := strings.TrimPrefix(route.Subject, "frames."), m.Metadata, m.Body.Data
	if topic == "s.slow" {
		<-r.free
	}
	message, err := tensor.Decode(body)
	if err != nil {
		return err
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	index := meta.Samples[0].Index
	shown := testmedia.Number(float64(message.Tensors["image"].Data[0]))
	if int64(shown) != index || int(meta.Seq) != len(r.indexes[topic]) {
		r.t.Errorf("on %s, frame %d came as %+v", topic, shown, meta)
	}
	r.indexes[topic] = append(r.indexes[topic], index)
	return nil
}

func (r *recorder) got(topic string) []int64 {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.indexes[topic])
}

func load(t *testing.T, text string) *config.Config {
	path := filepath.Join(t.TempDir(), "c.yaml")
	err := os.WriteFile(path, []byte(text), 0o600)
	cfg, loadErr := config.Load(path)
	if err := errors.Join(err, loadErr); err != nil {
		t.Fatal(err)
	}
	return cfg
}

func (r *rig) record(ctx context.Context, source, keys string, limit uint64) *recorder {
	sink := &recorder{t: r.t, free: make(chan struct{}), indexes: map[string][]int64{}}
	cfg := load(r.t, fmt.Sprintf("streams: {s: {source: %q, pace: false, %s}}", source, keys))
	go r.run(ctx, cfg, chain.Options{Sink: sink, Limit: limit})
	return sink
}

func every(step, below int64) (indexes []int64) {
	for i := int64(0); i < below; i += step {
		indexes = append(indexes, i)
	}
	return indexes
}

func TestEachOutputKeepsTheFirstFrameOfItsOwnIntervals(t *testing.T) {
	for _, name := range []string{"n.mp4", "milliseconds.mkv"} {
		t.Run(name, func(t *testing.T) { checkIntervals(t, name) })
	}
}

func checkIntervals(t *testing.T, file string) {
	r := newRig(t)
	const keys = "fps: 3, outputs: {a: , b: {fps: 4}, c: {fps: 0.5}, d: {fps: 30}, e: {fps: 100}, f: {fps: null}}"
	sink := r.record(t.Context(), testmedia.Clip(t, file, 31, 30), keys, 0)
	if err := <-r.ended; err != nil {
		t.Fatal(err)
	}
	connected, end := <-r.events, <-r.events
	all := every(1, 31)
	wanted := map[string][]int64{"a": every(10, 31), "b": {0, 8, 15, 23, 30}, "c": {0}, "d": all, "e": all, "f": all}
	for name, want := range wanted {
		counts := end.Outputs[name]
		got := sink.got("s." + name)
		if !slices.Equal(got, want) || int(counts.Published) != len(want) || int(counts.Dropped["fps"]) != 31-len(want) {
			t.Errorf("%s sent %v and counted %+v", name, got, counts)
		}
	}
	if connected.Event != "connected" || end.Event != "ended" || int64(end.Published)+end.Dropped["fps"] != 6*31 {
		t.Errorf("the events are %+v and %+v", connected, end)
	}
}

func TestEachOutputResumesWhereItWasAndHasItsOwnLimit(t *testing.T) {
	r := newRig(t)
	r.failing = func(job int64) error {
		if job%17 == 0 {
			return errors.New("a passing fault")
		}
		return nil
	}
	const limit = 24
	const keys = "loop: true, outputs: {all: {fuse: false, pipeline: {layout: nchw}}, half: {fps: 5}}"
	sink := r.record(t.Context(), testmedia.Clip(t, "n.mp4", 10, 10), keys, limit)
	if err := <-r.ended; err != nil {
		t.Fatal(err)
	}
	for topic, step := range map[string]int64{"s.all": 1, "s.half": 2} {
		if got := sink.got(topic); !slices.Equal(got, slices.Repeat(every(step, 10), limit)[:limit]) {
			t.Errorf("%s sent %v", topic, got)
		}
	}
}

func TestASlowOutputHoldsUpNoOtherOfACamera(t *testing.T) {
	camera, r := (&testmedia.Camera{}).Start(t), newRig(t)
	ctx, stop := context.WithCancel(t.Context())
	sink := r.record(ctx, camera.URL, "outputs: {slow: , quick: }", 0)
	camera.Viewer()
	for n := range 12 {
		camera.Send(n, n)
		testnats.Eventually(t, "the quick output has the frame", func() bool { return len(sink.got("s.quick")) > n })
	}
	close(sink.free)
	hasNewest := func() bool { return slices.Contains(sink.got("s.slow"), 11) }
	testnats.Eventually(t, "the slow output has the newest frame", hasNewest)
	stop()
	slow := r.event("ended").Outputs["slow"]
	if slow.Dropped["busy"] == 0 || int64(slow.Published)+slow.Dropped["busy"] != 12 {
		t.Errorf("it counted %+v", slow)
	}
}
