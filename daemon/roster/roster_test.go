package roster_test

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamd-io/streamd/cpu"
	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/daemon/roster"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/test/testnats"
)

type rig struct {
	*roster.Roster
	t *testing.T

	mutex   sync.Mutex
	stopped []string // each stream that the roster has stopped, and why
}

func newRig(t *testing.T) *rig {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	link, err := sink.Connect(testnats.Start(t, &server.Options{}).ClientURL(), "streamd", 1<<20)
	executor, cpuErr := cpu.New("")
	if err := errors.Join(err, cpuErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(link.Close)
	r := &rig{t: t}
	group := pipeline.NewGroup(pipeline.Options{Options: chain.Options{Executor: executor, Sink: link}, OnEvent: r.note})
	r.Roster = roster.New(group, link, func() { t.Error("the device is lost") })
	return r
}

func (r *rig) note(event status.Event) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if event.Stopped != "" {
		r.stopped = append(r.stopped, event.Stream+" "+event.Stopped)
	}
}

// set orders a config's streams but for those that another node has, and says what that has done.
func (r *rig) set(streams string, elsewhere ...string) string {
	cfg, err := config.Parse("c.yaml", []byte("defaults: {source: 'lavfi:color=s=8x8'}\nstreams: "+streams))
	if err != nil {
		r.t.Fatal(err)
	}
	var orders []pipeline.Order
	known := map[string]bool{}
	for _, stream := range cfg.Streams {
		known[stream.Name] = true
		if !slices.Contains(elsewhere, stream.Name) {
			orders = append(orders, pipeline.Order{Stream: stream})
		}
	}
	started, stopped := r.Set(r.t.Context(), orders, known)
	return fmt.Sprintf("%d started, %d stopped", started, stopped)
}

func TestOnlyTheStreamsThatDifferAreStoppedAndEachSaysWhy(t *testing.T) {
	r := newRig(t)
	r.set("{same: , expects: , changed: , removed: , moved: }")
	did := r.set("{same: , expects: {expect: {min_fps: 1}}, changed: {fps: 1}, moved: , added: }", "moved")
	if err := r.Close(); err != nil || did != "2 started, 3 stopped" {
		t.Errorf("%s, and then %v", did, err)
	}
	slices.Sort(r.stopped)
	want := []string{
		"added shutdown", "changed changed", "changed shutdown", "expects shutdown", "moved moved", "removed removed",
		"same shutdown",
	}
	if !slices.Equal(r.stopped, want) {
		t.Errorf("got %q", r.stopped)
	}
}

func TestAFailedStreamStartsAgainOnlyWhenItIsToBeRetried(t *testing.T) {
	const streams = "{failed: missing.mp4, ended: 'lavfi:color=s=8x8:d=0.1'}"
	r := newRig(t)
	r.set(streams)
	testnats.Eventually(t, "both are over", r.HaveAllEnded)
	if did := r.set(streams); did != "0 started, 0 stopped" {
		t.Errorf("with no retry: %s", did)
	}
	r.RetryFailed()
	if did := r.set(streams); did != "1 started, 1 stopped" {
		t.Errorf("with a retry: %s", did)
	}
	testnats.Eventually(t, "it has failed again", r.HaveAllEnded)
	if err := r.Close(); !errors.Is(err, status.ErrLogged) {
		t.Errorf("it ended with %v", err)
	}
}
