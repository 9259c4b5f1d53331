package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/streamd-io/streamd/cpu"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

// rig is a stream whose sink hands each message to the test and waits for it to be taken.
type rig struct {
	t        *testing.T
	messages chan *tensor.Message
	events   chan status.Event
	ended    chan error
	stop     func()
	offline  atomic.Bool
	refused  atomic.Int64
	failing  func(job int64) error
	jobs     atomic.Int64
	plan.Executor
}

func newRig(t *testing.T) *rig {
	executor, err := cpu.New("")
	if err != nil {
		t.Fatal(err)
	}
	return &rig{
		t: t, Executor: executor,
		messages: make(chan *tensor.Message), events: make(chan status.Event, 100), ended: make(chan error, 1),
	}
}

func (r *rig) start(source string, change func(*settings.Stream)) *rig {
	cfg, err := config.SingleStream(source, "yolo_uint8")
	if err != nil {
		r.t.Fatal(err)
	}
	cfg.Pace = false
	if change != nil {
		change(&cfg)
	}
	ctx, stop := context.WithCancel(r.t.Context())
	r.stop = stop
	go func() {
		defer close(r.messages)
		r.run(ctx, &config.Config{Streams: []settings.Stream{cfg}}, chain.Options{Sink: r})
	}()
	r.t.Cleanup(func() { r.until(-1) })
	return r
}

func (r *rig) run(ctx context.Context, cfg *config.Config, options chain.Options) {
	options.Executor, options.SharedMemory = r, cfg.SharedMemory
	// The sinks of most tests take a message when the test gets to it, which is no outage.
	options.MaxHoldUp = cmp.Or(options.MaxHoldUp, time.Hour)
	group := NewGroup(Options{Options: options, OnEvent: func(event status.Event) { r.events <- event }})
	streams, err := group.Start(cfg.Streams)
	if err != nil {
		r.ended <- err
		return
	}
	var running sync.WaitGroup
	errs := make([]error, len(streams))
	for i, s := range streams {
		running.Go(func() { errs[i] = s.Run(ctx) })
	}
	running.Wait()
	group.Wait()
	r.ended <- errors.Join(errs...)
}

func (r *rig) Chain(steps int) ([]plan.Link, int) {
	links, depth := r.Executor.Chain(steps)
	return append(links, func(*plan.Job) error {
		if n := r.jobs.Add(1); r.failing != nil {
			return r.failing(n)
		}
		return nil
	}), depth
}

func (r *rig) Send(_ sink.Route, m wire.Message) error {
	if r.offline.Load() {
		r.refused.Add(1)
		return wire.ErrUnavailable
	}
	message, err := tensor.Decode(slices.Clone(m.Body.Data))
	r.messages <- message
	return err
}

// until returns the numbers of the frames sent, up to one of them or to the end.
func (r *rig) until(number int) (numbers []int) {
	for message := range r.messages {
		n := testmedia.Number(float64(message.Tensors["image"].Data[320*640+320]))
		numbers = append(numbers, n)
		if n == number {
			break
		}
	}
	return numbers
}

func (r *rig) event(name string) status.Event {
	for event := range r.events {
		if event.Event == name {
			return event
		}
	}
	return status.Event{}
}

func (r *rig) wantAll(count int) {
	r.t.Helper()
	got := r.until(-1)
	err := <-r.ended
	if err != nil || len(got) != count || !slices.IsSorted(got) || got[count-1] != count-1 ||
		len(slices.Compact(got)) != count {
		r.t.Errorf("got frames %v and %v, want each of %d once", got, err, count)
	}
}

func TestAFileWaitsForNATS(t *testing.T) {
	for _, fuse := range []bool{true, false} {
		r := newRig(t)
		r.offline.Store(true)
		r.start(testmedia.Clip(t, "n.mp4", 30, 10), func(c *settings.Stream) { c.Outputs[0].Fuse = fuse })
		testnats.Eventually(t, "the first frame is tried again", func() bool { return r.refused.Load() > 1 })
		r.offline.Store(false)
		r.wantAll(30)
	}
}

func TestAFileResumesAfterADeviceError(t *testing.T) {
	r := newRig(t)
	r.failing = func(job int64) error {
		if job == 1 || job%13 == 0 {
			return errors.New("a passing fault")
		}
		return nil
	}
	r.start(testmedia.Clip(t, "n.mp4", 30, 10), nil).wantAll(30)
}

func TestALastingDeviceErrorEndsAFile(t *testing.T) {
	clip := testmedia.Clip(t, "n.mp4", 1, 10)
	faults := map[error]int64{errors.New("no memory"): 5, fmt.Errorf("bad: %w", plan.ErrDeviceLost): 1}
	for fault, attempts := range faults {
		r := newRig(t)
		r.failing = func(int64) error { return fault }
		sent := r.start(clip, nil).until(-1)
		if err := <-r.ended; len(sent) > 0 || !errors.Is(err, fault) || r.jobs.Load() != attempts {
			t.Errorf("sent %v and ended with %v after %d attempts", sent, err, r.jobs.Load())
		}
	}
}

func TestTheNewestLiveFrameWins(t *testing.T) {
	camera := (&testmedia.Camera{}).Start(t)
	r := newRig(t).start(camera.URL, nil)
	disconnect := camera.Viewer()
	camera.Send(0, 29)
	got := r.until(29)
	disconnect()
	event := r.event("reconnecting")
	if !slices.IsSorted(got) || int(event.Published) != len(got) || event.Dropped["busy"] != int64(30-len(got)) {
		t.Errorf("sent %v, and counted %+v", got, event)
	}
}

func TestLiveFramesAreDroppedWhileNATSIsAway(t *testing.T) {
	camera := (&testmedia.Camera{}).Start(t)
	r := newRig(t)
	r.offline.Store(true)
	r.start(camera.URL, nil)
	camera.Viewer()
	for n := range 3 {
		camera.Send(n, n)
		testnats.Eventually(t, "the frame is refused", func() bool { return r.refused.Load() > int64(n) })
	}
	r.offline.Store(false)
	camera.Send(3, 3)
	if message := <-r.messages; message.Seq != 0 || message.Samples[0].Index != 3 {
		t.Errorf("after the outage came %+v", message.Metadata)
	}
	r.stop()
	if event := r.event("ended"); event.Dropped["nats"] != 3 || event.Published != 1 || event.Cause != "" {
		t.Errorf("got %+v", event)
	}
}

func TestACameraIsReconnectedWithinOneRun(t *testing.T) {
	camera := (&testmedia.Camera{}).Start(t)
	r := newRig(t).start(camera.URL, nil)
	var run string
	for i := range 3 {
		disconnect := camera.Viewer()
		camera.Send(10*i, 10*i)
		message := <-r.messages
		if i == 0 {
			run = message.Run
		}
		if run == "" || message.Run != run || message.Seq != uint64(i) || message.Samples[0].Index != int64(i) {
			t.Errorf("connection %d gave %+v", i, message.Metadata)
		}
		disconnect()
	}
}

func TestThePlanFollowsAChangeOfSize(t *testing.T) {
	small := testmedia.Clip(t, "small.h264", 3, 10)
	args := "-f lavfi -i " + testmedia.Numbered(3, 10) + ",scale=320:120 -pix_fmt yuv444p10le"
	large := testmedia.FFmpeg(t, "large.h264", args)
	r := newRig(t).start(testmedia.FFmpeg(t, "both.h264", "-i concat:"+small+"|"+large+" -c copy"), nil)
	var got []string
	for message := range r.messages {
		got = append(got, fmt.Sprint(message.Samples[0].Width, message.Samples[0].ToSource))
	}
	want := []string{"64 [0.1 0 0 0 0.1 -8]", "320 [0.5 0 0 0 0.5 -100]"}
	if len(got) != 6 || !slices.Equal(slices.Compact(got), want) {
		t.Errorf("got %q", got)
	}
	if event := r.event("format_changed"); event.Published != 4 {
		t.Errorf("got %+v", event)
	}
}
