package chain_test

import (
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/streamd-io/streamd/cpu"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/pipeline/journal"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

// slowSink takes so long over each message.
type slowSink time.Duration

func (s slowSink) Send(sink.Route, wire.Message) error {
	time.Sleep(time.Duration(s))
	return nil
}

// startSharing runs an output into shared memory. offer gives it the next frame of a camera at 25 frames a second.
func startSharing(t *testing.T, to chain.Sink, onSettled func(*chain.Output)) (o *chain.Output, offer func()) {
	const text = "streams: {gate: {source: a.mp4, transport: shm, pipeline: [resize: {width: 32, height: 32}]}}"
	cfg, err := config.Parse("c.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	cfg.SharedMemory.Folder = t.TempDir()
	executor, _ := cpu.New("")
	builder := chain.NewBuilder(chain.Options{Executor: executor, Sink: to, SharedMemory: cfg.SharedMemory})
	outputs, err := builder.Build([]*chain.Owner{{
		Settings: &cfg.Streams[0], Journal: journal.New(), OnSettled: onSettled,
		OnImage:  func(*chain.Output, chain.Frame, *plan.Plan, []byte) {},
		OnPassed: func(*chain.Output, chain.Frame, *plan.Plan) {},
	}}, true)
	if err != nil {
		t.Fatal(err)
	}
	o = outputs[0][0]
	finish := o.Start(t.Context())
	t.Cleanup(func() {
		o.Close()
		if err := finish(); err != nil {
			t.Error(err)
		}
	})
	frame := chain.Frame{Frame: &tensor.Frame{Format: plantest.Format("gray", 64, 64), Arrival: time.Now()}, Live: true}
	frame.Planes[0], frame.Release = tensor.Plane{Data: make([]byte, 64*64), Stride: 64}, func() {}
	return o, func() {
		frame.Played += 40 * time.Millisecond
		o.Offer(frame)
	}
}

func TestSharedFrameTakesOneGoroutineAndFewAllocations(t *testing.T) {
	settled := make(chan struct{})
	o, offer := startSharing(t, slowSink(0), func(*chain.Output) { settled <- struct{}{} })
	allocations := testing.AllocsPerRun(200, func() {
		offer()
		<-settled
	})
	if counts := o.Meter.Counts(); allocations > 24 || len(counts.Dropped) > 0 {
		t.Errorf("a frame takes %v allocations; the counts are %+v", allocations, counts)
	}
	stacks := make([]byte, 1<<20)
	stacks = stacks[:runtime.Stack(stacks, true)]
	if got := strings.Count(string(stacks), "pipeline/chain.drain("); got != 1 {
		t.Errorf("the chain has %d goroutines", got)
	}
}

// playBurst offers frames as fast as they are taken, and returns how many were dropped and how long that took.
func playBurst(t *testing.T, frames int, sending time.Duration) (dropped int64, took time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		o, offer := startSharing(t, slowSink(sending), func(*chain.Output) {})
		start := time.Now()
		for range frames {
			offer()
		}
		dropped, took = o.Meter.Counts().Dropped["busy"], time.Since(start)
	})
	return dropped, took
}

func TestBurstLosesNothingToAChainThatIsFasterThanTheCamera(t *testing.T) {
	if dropped, _ := playBurst(t, 50, 5*time.Millisecond); dropped > 0 {
		t.Errorf("%d frames were dropped", dropped)
	}
}

func TestBurstGainsOnTheCameraBehindASlowChain(t *testing.T) {
	if dropped, took := playBurst(t, 50, 300*time.Millisecond); dropped < 40 || took > time.Second {
		t.Errorf("two seconds of frames took %v, and %d were dropped", took, dropped)
	}
}
