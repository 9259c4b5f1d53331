package chain_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/streamd-io/streamd/cpu"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/pipeline/journal"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

// timedModel has one worker. It finds a box in every frame but those of the stream named empty.
type timedModel struct {
	takes time.Duration
	busy  chan struct{}
}

func (m *timedModel) Reserve(context.Context) model.Turn {
	m.busy <- struct{}{}
	return timedTurn{m.takes, sync.OnceFunc(func() { <-m.busy })}
}

func (*timedModel) Answers() uint64 { return 0 }
func (*timedModel) Close()          {}

type timedTurn struct {
	takes   time.Duration
	release func()
}

func (t timedTurn) Release() { t.release() }

func (t timedTurn) Infer(_ context.Context, request wire.Message) (model.Reply, error) {
	defer t.release()
	time.Sleep(t.takes)
	found := []float32{0, 0, 1, 1, 0.9, 7}
	if request.Samples[0].Stream == "empty" {
		found[4] = 0
	}
	return model.Reply{Outputs: map[string]tensor.Tensor{"found": tensor.Of(found, 1, 1, 6)}, Release: func() {}}, nil
}

// ages has those of each stream's messages, from a time on.
type ages struct {
	from  time.Time
	mutex sync.Mutex
	each  map[string][]time.Duration
}

func (a *ages) Send(_ sink.Route, m wire.Message) error {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if sample := m.Samples[0]; time.Now().After(a.from) {
		a.each[sample.Stream] = append(a.each[sample.Stream], time.Since(time.Unix(0, sample.Arrival)))
	}
	return nil
}

// playCrowded returns the ages in the last 10 s of cameras at 10 frames/s, whose crops' model takes 20 a second.
func playCrowded(t *testing.T, cameras int) map[string][]time.Duration {
	text := "defaults: {source: a.mp4, pipeline: [detect: find, nms: end_to_end, " +
		"each_box: {min_size: 1, pipeline: [resize: {width: 2, height: 2}, detect: judge]}]}\nstreams:\n  empty: {}\n"
	for i := range cameras {
		text += fmt.Sprintf("  c%d: {}\n", i)
	}
	cfg, err := config.Parse("c.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	models := map[string]*timedModel{
		"find": {time.Millisecond, make(chan struct{}, 1)}, "judge": {50 * time.Millisecond, make(chan struct{}, 1)},
	}
	seen := &ages{from: time.Now().Add(10 * time.Second), each: map[string][]time.Duration{}}
	executor, _ := cpu.New("")
	builder := chain.NewBuilder(chain.Options{
		Executor: executor, Sink: seen, Models: func(m plan.Model) model.Model { return models[m.Subject] },
	})
	var playing sync.WaitGroup
	for i := range cfg.Streams {
		outputs, err := builder.Build([]*chain.Owner{{
			Settings: &cfg.Streams[i], Journal: journal.New(), OnSettled: func(*chain.Output) {},
			OnImage:  func(*chain.Output, chain.Frame, *plan.Plan, []byte) {},
			OnPassed: func(*chain.Output, chain.Frame, *plan.Plan) {},
		}}, true)
		if err != nil {
			t.Fatal(err)
		}
		playing.Go(func() { play(t, outputs[0][0], 200) })
	}
	playing.Wait()
	return seen.each
}

func play(t *testing.T, o *chain.Output, frames int64) {
	finish := o.Start(t.Context())
	for index := range frames {
		frame := &tensor.Frame{Format: plantest.Format("gray", 1, 1), Index: index, Arrival: time.Now()}
		frame.Release = func() {}
		frame.Planes[0] = tensor.Plane{Data: []byte{0}, Stride: 1}
		o.Offer(chain.Frame{Frame: frame, Live: true})
		time.Sleep(100 * time.Millisecond)
	}
	o.Close()
	if err := finish(); err != nil {
		t.Error(err)
	}
}

func TestASlowModelForCropsLowersTheRateAndNotTheFreshness(t *testing.T) {
	for _, cameras := range []int{4, 20} {
		synctest.Test(t, func(t *testing.T) {
			seen := playCrowded(t, cameras)
			for i := range cameras {
				own := seen[fmt.Sprint("c", i)]
				if len(own) < 200/cameras-1 {
					t.Fatalf("one of %d cameras has only %d messages", cameras, len(own))
				}
				// Later ones have waited in cameras that had ended.
				if age := slices.Max(own[:200/cameras-1]); age > 400*time.Millisecond {
					t.Errorf("with %d cameras, a frame is %s old", cameras, age)
				}
			}
			if empty := seen["empty"]; len(empty) != 100 {
				t.Errorf("beside %d cameras, one with no boxes has %d messages", cameras, len(empty))
			}
		})
	}
}
