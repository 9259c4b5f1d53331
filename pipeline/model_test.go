package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
)

// question is a request that waits for the test's answer.
type question struct {
	stream string
	index  int64
	answer chan error
}

type detector chan question

var errMalformed = model.BadReply(errors.New("malformed"))

// scripted is a model that always has a worker free, and whose answers the test gives.
type scripted struct {
	questions detector
	answers   atomic.Uint64
}

func (s *scripted) Reserve(context.Context) model.Turn { return s }
func (s *scripted) Answers() uint64                    { return s.answers.Load() }
func (*scripted) Close()                               {}
func (s *scripted) Release()                           {}

func (s *scripted) Infer(ctx context.Context, request wire.Message) (model.Reply, error) {
	q := question{request.Samples[0].Stream, request.Samples[0].Index, make(chan error, 1)}
	s.questions <- q
	select {
	case err := <-q.answer:
		if err != nil {
			return model.Reply{}, err
		}
		s.answers.Add(1)
		rows := len(request.Samples)
		index := tensor.Of(slices.Repeat([]int64{q.index}, rows), rows)
		return model.Reply{Outputs: map[string]tensor.Tensor{"index": index}, Release: func() {}}, nil
	case <-ctx.Done():
		return model.Reply{}, model.ErrNoAnswer
	}
}

func (d detector) opener() model.Opener {
	shared := &scripted{questions: d}
	return func(plan.Model) model.Model { return shared }
}

// routes are the two ways from the stream s to a detector, with two frames under way.
var routes = map[string]string{
	"alone":    "streams: {s: {source: %q, pace: false, pipeline: {detect: m}}}",
	"in batch": "streams: {s: {source: %q, pace: false}}\nbatches: {b: {streams: s, pipeline: {detect: m}}}",
}

func startDetecting(t *testing.T, config string, patience time.Duration) (*rig, detector) {
	r, d := newRig(t), make(detector, 64)
	ctx, stop := context.WithCancel(t.Context())
	r.stop, r.messages = stop, make(chan *tensor.Message, 64)
	go r.run(ctx, load(t, config), chain.Options{Sink: r, Models: d.opener(), Patience: patience})
	return r, d
}

// answerAll returns how the streams end.
func (d detector) answerAll(r *rig) error {
	for {
		select {
		case q := <-d:
			close(q.answer)
		case err := <-r.ended:
			return err
		}
	}
}

func clipOf(frames int) func(*testing.T) string {
	return func(t *testing.T) string { return testmedia.Clip(t, "n.mp4", frames, 10) }
}

func eachRoute(t *testing.T, source func(*testing.T) string, patience time.Duration, test func(*rig, detector)) {
	for name, text := range routes {
		t.Run(name, func(t *testing.T) {
			test(startDetecting(t, fmt.Sprintf(text, source(t)), patience))
		})
	}
}

func TestResultsKeepTheirOrderWhateverTheOrderOfReplies(t *testing.T) {
	eachRoute(t, clipOf(10), 0, func(r *rig, d detector) {
		for range 5 {
			both := []question{<-d, <-d}
			slices.SortFunc(both, func(a, b question) int { return int(b.index - a.index) })
			both[0].answer <- nil
			both[1].answer <- model.ErrNoAnswer
			(<-d).answer <- nil
		}
		for i := range int64(10) {
			message := <-r.messages
			echo, _ := tensor.Values[int64](message.Tensors["index"])
			if echo[0] != i || message.Samples[0].Index != i || message.Seq != uint64(i) {
				r.t.Errorf("message %d is %v, %+v", i, echo, message.Metadata)
			}
		}
		if err := <-r.ended; err != nil {
			r.t.Error(err)
		}
	})
}

func TestAFileGivesUpOnADetectorThatNeverAnswers(t *testing.T) {
	eachRoute(t, clipOf(30), time.Nanosecond, func(r *rig, d detector) {
		for {
			select {
			case q := <-d:
				if q.index == 3 {
					q.answer <- model.ErrNoAnswer
				}
				close(q.answer)
			case err := <-r.ended:
				if err == nil || !strings.Contains(err.Error(), "frame 3: no answer") || len(r.messages) != 3 {
					r.t.Errorf("it sent %d messages, and ended with %v", len(r.messages), err)
				}
				return
			}
		}
	})
}

func TestAFileWaitsWhileItsDetectorIsBusyWithOthers(t *testing.T) {
	const text = "defaults: {pace: false, pipeline: {detect: {subject: m, in_flight: 1}}}\nstreams: {a: %q, b: %[1]q}"
	r, d := startDetecting(t, fmt.Sprintf(text, testmedia.Clip(t, "n.mp4", 10, 10)), 200*time.Millisecond)
	for range 6 {
		both := []question{<-d, <-d}
		slices.SortFunc(both, func(a, b question) int { return strings.Compare(a.stream, b.stream) })
		both[0].answer <- nil
		<-r.messages
		both[1].answer <- model.ErrNoAnswer
	}
	if err := d.answerAll(r); err != nil || len(r.messages) != 20-6 {
		t.Errorf("%d more messages came, and then %v", len(r.messages), err)
	}
}

func TestACamerasFrameThatAFileHasHeldUpIsDropped(t *testing.T) {
	camera := (&testmedia.Camera{}).Start(t)
	const text = "streams: {camera: %q, file: %q}\n" +
		"batches: {b: {streams: [camera, file], wait: 1h, pipeline: {detect: {subject: m, timeout: 10ms}}}}"
	r, d := startDetecting(t, fmt.Sprintf(text, camera.URL, testmedia.Clip(t, "n.mp4", 1, 10)), 0)
	camera.Viewer()
	camera.Send(0, 0)
	(<-d).answer <- model.ErrNoAnswer
	(<-d).answer <- nil
	first := <-r.messages
	r.stop()
	if err := d.answerAll(r); err != nil || first.Samples[0].Stream != "file" || len(r.messages) > 0 {
		t.Errorf("%+v and %d more messages came, and then %v", first.Samples, len(r.messages), err)
	}
	if dropped := r.event("ended").Dropped["detector"] + r.event("ended").Dropped["detector"]; dropped != 1 {
		t.Errorf("%d drops were counted", dropped)
	}
}

func TestAnExportEndsWhicheverOfItsBatchesIsCompleteFirst(t *testing.T) {
	cfg := load(t, "streams: {a: 'lavfi:color=s=8x8', b: 'lavfi:color=s=8x8'}\n"+
		"batches: {x: {streams: [a, b], size: 3}, y: {streams: [a, b], size: 8}}")
	for range 200 {
		r := newRig(t)
		r.messages = make(chan *tensor.Message, 64)
		r.run(t.Context(), cfg, chain.Options{Sink: r, Export: true, Limit: 2})
		if err := <-r.ended; err != nil || len(r.messages) != 4 {
			t.Fatalf("%d batches came, and then %v", len(r.messages), err)
		}
	}
}

func TestACameraDropsAndCountsWhileItsDetectorIsSlowOrWrong(t *testing.T) {
	var camera *testmedia.Camera
	eachRoute(t, func(t *testing.T) string {
		camera = (&testmedia.Camera{}).Start(t)
		return camera.URL
	}, 0, func(r *rig, d detector) {
		disconnect := camera.Viewer()
		camera.Send(0, 0)
		first := <-d
		camera.Send(1, 1)
		second := <-d
		camera.Send(2, 29)
		first.answer <- model.ErrNoAnswer
		second.answer <- errMalformed
		asked := 0
		for index := int64(0); index < 29; asked++ {
			q := <-d
			index = max(index, q.index)
			close(q.answer)
		}
		disconnect()
		r.stop()
		for ended := false; !ended; {
			select {
			case q := <-d:
				close(q.answer)
				asked++
			case <-r.ended:
				ended = true
			}
		}
		end := r.event("ended")
		if dropped := end.Dropped; dropped["detector"] != 1 || dropped["reply"] != 1 || end.BadReplies != 1 ||
			int(end.Published) != asked || int64(asked)+dropped["busy"] != 28 {
			r.t.Errorf("it asked %d times more, and counted %+v", asked, end.Counts)
		}
	})
}
