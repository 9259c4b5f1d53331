package pipeline

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// faults is a sink and a model that fail now and then, as the executor does through it.
type faults struct {
	mutex   sync.Mutex
	random  *rand.Rand
	oneIn   int
	stop    func()
	indexes map[string][]int64 // that were published, by stream and subject
}

// draw returns one of the errors, or nil. It may stop the streams instead.
func (f *faults) draw(errs ...error) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.random.IntN(30*f.oneIn) == 0 {
		f.stop()
	}
	if f.random.IntN(f.oneIn) > 0 {
		return nil
	}
	return errs[f.random.IntN(len(errs))]
}

func (f *faults) Send(route sink.Route, m wire.Message) error {
	if err := f.draw(wire.ErrUnavailable, errors.New("the disk is full")); err != nil {
		return err
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, sample := range m.Samples {
		key := sample.Stream + " " + route.Subject
		f.indexes[key] = append(f.indexes[key], sample.Index)
	}
	return nil
}

func (f *faults) Reserve(context.Context) model.Turn { return f }
func (f *faults) Answers() uint64                    { return 0 }
func (*faults) Close()                               {}
func (f *faults) Release()                           {}

func (f *faults) Infer(_ context.Context, request wire.Message) (model.Reply, error) {
	rows := len(request.Samples)
	found := map[string]tensor.Tensor{"found": tensor.Of(make([]float32, 6*rows), rows, 1, 6)}
	err := f.draw(model.ErrNoAnswer, errMalformed, wire.ErrUnavailable)
	return model.Reply{Outputs: found, Release: func() {}}, err
}

const faultyConfig = `
defaults: {pace: false}
pipelines: {find: [detect: m, nms: end_to_end]}
streams:
  file: {source: %q, outputs: {all: , half: {fps: 5, pipeline: find}, gated: {motion: {threshold: 10}}}}
  member: {source: %[1]q}
  camera: {source: "lavfi:testsrc2=s=64x48:r=100", live: true, outputs: {all: , found: {pipeline: find}}}
batches:
  images: {streams: [member, camera], size: 3, wait: 1ms}
  found: {streams: [file, member, camera], wait: 1ms, pad: true, pipeline: find}
`

func TestEveryFrameEndsInOneCountWhateverFails(t *testing.T) {
	const frames = 20
	cfg := load(t, fmt.Sprintf(faultyConfig, testmedia.Clip(t, "n.mp4", frames, 10)))
	outcomes := map[string]int{}
	for seed := range uint64(40) {
		ctx, stop := context.WithCancel(t.Context())
		f := &faults{random: rand.New(rand.NewPCG(seed, 0)), oneIn: 8 << (seed % 6), stop: stop}
		f.indexes = map[string][]int64{}
		r := newRig(t)
		passing := errors.New("a passing fault")
		r.failing = func(int64) error { return f.draw(append(slices.Repeat([]error{passing}, 30), plan.ErrDeviceLost)...) }
		models := func(plan.Model) model.Model { return f }
		go r.run(ctx, cfg, chain.Options{Sink: f, Models: models, Patience: time.Nanosecond})
		var ends []status.Event
		for len(ends) < len(cfg.Streams) {
			ends = append(ends, r.event("ended"))
			if len(ends) == len(cfg.Streams)-1 {
				stop()
			}
		}
		<-r.ended
		for _, end := range ends {
			checkCounts(t, seed, end, f.indexes)
			if end.Stream == "member" {
				outcomes[fmt.Sprint(end.Cause != "", end.Published == 2*frames)]++
			}
		}
	}
	if outcomes["true false"] == 0 || outcomes["false true"] == 0 {
		t.Errorf("a file should fail with some seeds and come whole with others, and these were %v", outcomes)
	}
}

func checkCounts(t *testing.T, seed uint64, end status.Event, indexes map[string][]int64) {
	for label, counts := range end.Outputs {
		subject := map[string]string{
			"batches.images": label, "batches.found": "detections." + end.Stream,
			"half": "detections.file.half", "found": "detections.camera.found",
		}[label]
		if subject == "" {
			subject = "frames." + end.Stream + "." + label
		}
		sent, total := indexes[end.Stream+" "+subject], int64(counts.Published)
		for _, dropped := range counts.Dropped {
			total += dropped
		}
		isInOrder := slices.IsSorted(sent) && len(slices.Compact(slices.Clone(sent))) == len(sent)
		if total != end.Received || len(sent) != int(counts.Published) || !isInOrder {
			t.Errorf("seed %d: %s %s received %d, counted %+v and sent %v", seed, end.Stream, label, end.Received, counts, sent)
		}
	}
}

func TestAFrameThatIsNeverAnsweredEndsItsFileAndNoOther(t *testing.T) {
	const text = "defaults: {pace: false, pipeline: {detect: m}}\nstreams: {a: %q, b: {source: %[1]q, loop: true}}"
	r, d := startDetecting(t, fmt.Sprintf(text, testmedia.Clip(t, "n.mp4", 10, 10)), 3*time.Second)
	tries := 0
	for {
		select {
		case <-r.messages:
		case q := <-d:
			if q.stream == "a" && q.index == 3 {
				tries++
				q.answer <- model.ErrNoAnswer
			}
			close(q.answer)
		case end := <-r.events:
			if end.Event != "ended" {
				continue
			}
			r.stop()
			named := strings.HasPrefix(end.Cause, fmt.Sprintf("frame 3: it was sent %d times", tries))
			if end.Stream == "a" && (!named || end.Published != 3) || end.Stream == "b" && end.Cause != "" {
				t.Errorf("after %d tries came %+v", tries, end)
			}
		case <-r.ended:
			return
		}
	}
}

// oneWorker is a model that has one turn to give at a time.
type oneWorker struct {
	faults
	busy chan struct{}
}

type soleTurn struct {
	*oneWorker
	release func()
}

func (w *oneWorker) Reserve(context.Context) model.Turn {
	w.busy <- struct{}{}
	return soleTurn{w, sync.OnceFunc(func() { <-w.busy })}
}

func (s soleTurn) Release() { s.release() }

// Infer needs a second turn, as a request does whose worker has gone.
func (s soleTurn) Infer(ctx context.Context, request wire.Message) (model.Reply, error) {
	s.release()
	time.Sleep(20 * time.Millisecond) // the model's own time, in which the next batch takes the turn
	s.Reserve(ctx).Release()
	return s.faults.Infer(ctx, request)
}

func TestABatchThatHasFailedGivesItsTurnBack(t *testing.T) {
	cfg := load(t, `
defaults: {live: true}
streams: {fits: "lavfi:color=s=8x8:r=50", large: "lavfi:color=s=64x64:r=50"}
batches: {b: {streams: [fits, large], size: 2, pipeline: [tile: {width: 8, height: 8}, detect: m]}}`)
	w := &oneWorker{faults{random: rand.New(rand.NewPCG(1, 1)), oneIn: 1 << 40}, make(chan struct{}, 1)}
	ctx, stop := context.WithCancel(t.Context())
	r := newRig(t)
	go r.run(ctx, cfg, chain.Options{Sink: r, Models: func(plan.Model) model.Model { return w }})
	for range 20 {
		<-r.messages
	}
	stop()
	for {
		select {
		case <-r.messages:
		case <-r.ended:
			return
		}
	}
}

func TestAnExportsLimitCountsNoBatchThatFailed(t *testing.T) {
	cfg := load(t, `
streams: {large: "lavfi:color=s=64x64", fits: "lavfi:color=s=8x8"}
batches: {b: {streams: [large, fits], size: 2, pipeline: [tile: {width: 8, height: 8}]}}`)
	r := newRig(t)
	r.messages = make(chan *tensor.Message, 64)
	r.run(t.Context(), cfg, chain.Options{Sink: r, Export: true, Limit: 3})
	if err := <-r.ended; err == nil || len(r.messages) != 3 {
		t.Errorf("%d batches came, and then %v", len(r.messages), err)
	}
}

func TestOneOutputsFailureLeavesTheOthers(t *testing.T) {
	const outputs = "outputs: {sound: , misfit: [crop: {width: 99, height: 99}]}"
	r := newRig(t)
	sink := r.record(t.Context(), testmedia.Clip(t, "n.mp4", 30, 10), outputs, 0)
	end := r.event("ended")
	if err := <-r.ended; err == nil || !strings.Contains(end.Cause, "reaches outside") ||
		!slices.Equal(sink.got("s.sound"), every(1, 30)) || end.Outputs["misfit"].Dropped["failed"] != 30 {
		t.Errorf("it sent %v, and ended with %+v", sink.got("s.sound"), end)
	}
}

func TestADevicesFaultCostsACameraOneFrameAndNotItsConnection(t *testing.T) {
	camera, r := (&testmedia.Camera{}).Start(t), newRig(t)
	r.failing = func(job int64) error { return map[int64]error{2: errors.New("a passing fault")}[job] }
	r.start(camera.URL, nil)
	camera.Viewer()
	for n := range 3 {
		camera.Send(n, n)
		testnats.Eventually(t, "the frame is processed", func() bool { return r.jobs.Load() > int64(n) })
		if n != 1 {
			r.until(n)
		}
	}
	r.stop()
	connected, end := <-r.events, <-r.events
	if connected.Event != "connected" || end.Event != "ended" || end.Published != 2 || end.Dropped["failed"] != 1 {
		t.Errorf("the events are %+v and %+v", connected, end)
	}
}

func TestALoopingFileOutlastsItsAbsenceAndItsDetectors(t *testing.T) {
	path := filepath.Join(t.TempDir(), "late.mp4")
	const text = "streams: {s: {source: %q, loop: true, pace: false, pipeline: {detect: m}}}"
	r, d := startDetecting(t, fmt.Sprintf(text, path), time.Nanosecond)
	if event := r.event("reconnecting"); event.Reason != "not_found" {
		t.Errorf("got %+v", event)
	}
	if err := os.Rename(testmedia.Clip(t, "n.mp4", 3, 10), path); err != nil {
		t.Fatal(err)
	}
	for range 7 {
		(<-d).answer <- model.ErrNoAnswer
	}
	for len(r.messages) < 8 { // so the failures have been counted, wherever they stood among those in flight
		close((<-d).answer)
	}
	r.stop()
	if err := d.answerAll(r); err != nil || r.event("ended").Dropped["detector"] != 7 {
		t.Errorf("%d messages came, and then %v", len(r.messages), err)
	}
}
