package chain_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/streamd-io/streamd/cpu"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/pipeline/journal"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

// rig is the output of one camera, its sink, and a model whose turns the test gives.
type rig struct {
	*chain.Output
	turns    chan struct{}
	messages chan *tensor.Message
	released atomic.Int64
	// atModel is how many frames had been released when the model was last asked.
	atModel atomic.Int64
}

// newRig adds stages of the test's own to the end of the pipeline.
func newRig(t *testing.T, text string, more ...stages.Named) *rig {
	cfg, err := config.Parse("c.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	pipeline := cfg.Streams[0].Outputs[0].Pipeline
	pipeline.Later = append(pipeline.Later, more...)
	executor, _ := cpu.New("")
	r := &rig{turns: make(chan struct{}), messages: make(chan *tensor.Message, 8)}
	builder := chain.NewBuilder(chain.Options{
		Executor: executor, Sink: r, Models: func(plan.Model) model.Model { return r },
	})
	outputs, err := builder.Build([]*chain.Owner{{
		Settings: &cfg.Streams[0], Journal: journal.New(), OnSettled: func(*chain.Output) {},
		OnImage:  func(*chain.Output, chain.Frame, *plan.Plan, []byte) {},
		OnPassed: func(*chain.Output, chain.Frame, *plan.Plan) {},
	}}, true)
	if err != nil {
		t.Fatal(err)
	}
	r.Output = outputs[0][0]
	finish := r.Start(t.Context())
	t.Cleanup(func() {
		r.Output.Close()
		if err := finish(); err != nil {
			t.Error(err)
		}
		builder.Wait()
	})
	return r
}

// offer hands over a frame of one grey pixel, whose level is its index.
func (r *rig) offer(index int64) {
	frame := &tensor.Frame{Format: plantest.Format("gray", 1, 1), Index: index, Arrival: time.Now()}
	frame.Planes[0] = tensor.Plane{Data: []byte{byte(index)}, Stride: 1}
	frame.Release = func() { r.released.Add(1) }
	r.Offer(chain.Frame{Frame: frame, Live: true})
}

func (r *rig) Send(_ sink.Route, m wire.Message) error {
	message, err := tensor.Decode(slices.Clone(m.Body.Data))
	r.messages <- message
	return err
}

func (r *rig) Reserve(context.Context) model.Turn {
	<-r.turns
	return r
}

func (r *rig) Answers() uint64 { return 0 }
func (*rig) Close()            {}
func (r *rig) Release()        {}

func (r *rig) Infer(context.Context, wire.Message) (model.Reply, error) {
	r.atModel.Store(r.released.Load())
	found := tensor.Of([]float32{0, 0, 1, 1, 0.9, 7}, 1, 1, 6)
	return model.Reply{Outputs: map[string]tensor.Tensor{"found": found}, Release: func() {}}, nil
}

func eachRoute(t *testing.T, test func(t *testing.T, config string)) {
	const pipeline = "pipeline: [detect: m, nms: end_to_end]"
	t.Run("alone", func(t *testing.T) { test(t, "streams: {s: {source: a.mp4, "+pipeline+"}}") })
	t.Run("in a batch", func(t *testing.T) { test(t, "streams: {s: a.mp4}\nbatches: {b: {streams: s, "+pipeline+"}}") })
}

func TestACamerasFrameIsChosenWhenAWorkerIsReady(t *testing.T) {
	eachRoute(t, func(t *testing.T, config string) {
		r := newRig(t, config)
		for round := range int64(3) {
			for i := range int64(5) {
				r.offer(5*round + i)
			}
			released, busy := r.released.Load(), r.Meter.Counts().Dropped["busy"]
			r.turns <- struct{}{}
			kept := (<-r.messages).Samples[0].Index
			if kept != 5*round+4 || released != kept || busy != 4*(round+1) {
				t.Errorf("frame %d was kept, %d were released and %d counted", kept, released, busy)
			}
			if r.atModel.Load() != kept+1 {
				t.Error("the frame was held while the model worked, though no stage needs it")
			}
		}
	})
}

// brightness is a stage that may follow nms. It reads the frame under each box.
type brightness struct{}

func (brightness) Signature() (takes, gives stages.Data) {
	return stages.Frame | stages.Boxes, stages.Frame | stages.Boxes
}

func (brightness) Summary() string { return "" }

func (brightness) Start(plan.Executor) func(*stages.Item) error {
	return func(it *stages.Item) error {
		levels := slices.Repeat(it.Frame.Planes[0].Data[:1], len(it.Boxes))
		it.Tensors = map[string]tensor.Tensor{"levels": tensor.Of(levels, len(levels))}
		return nil
	}
}

func TestAStageThatTheChainDoesNotKnowGetsTheFrameAndTheBoxes(t *testing.T) {
	eachRoute(t, func(t *testing.T, config string) {
		r := newRig(t, config, stages.Named{Later: brightness{}, Name: "brightness"})
		r.offer(42)
		r.turns <- struct{}{}
		found := (<-r.messages).Tensors
		classes, _ := tensor.Values[int32](found["classes"])
		if got := fmt.Sprintf("%d %d", found["levels"].Data, classes); got != "[42] [7]" {
			t.Errorf("the levels and classes are %s", got)
		}
		var report status.Output
		r.AddCounts(&report)
		if r.atModel.Load() != 0 || r.released.Load() != 1 || report.Links["brightness"].Count != 1 {
			t.Errorf("%d frames were released at the model, and %d at the end", r.atModel.Load(), r.released.Load())
		}
	})
}
