package pipeline

import (
	"errors"
	"runtime"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/pipeline/settings"
)

// Options is what streams need beside their settings.
type Options struct {
	chain.Options
	// OnEvent, if set, hears of each change of state.
	OnEvent func(status.Event)
}

// Order is a stream to run, and in a cluster the lease under which it is.
type Order struct {
	settings.Stream
	Lease uint64
	// BatchLease is for the messages of its batches. A member's own would shrink if an older stream took its place.
	BatchLease uint64
}

// Group makes the streams that share an executor, a sink, models and batches.
type Group struct {
	options Options
	chains  *chain.Builder
}

// NewGroup returns a group that has no streams yet.
func NewGroup(options Options) *Group {
	return &Group{options: options, chains: chain.NewBuilder(options.Options)}
}

// Start adds the first streams, or none if there is too little shared memory for them.
func (g *Group) Start(streams []settings.Stream) ([]*Stream, error) {
	orders := make([]Order, len(streams))
	for i, keys := range streams {
		orders[i].Stream = keys
	}
	return g.add(orders, len(orders), true)
}

// Add returns streams that must each be run once, and of which so many will be running.
func (g *Group) Add(orders []Order, total int) []*Stream {
	streams, _ := g.add(orders, total, false)
	return streams
}

func (g *Group) add(orders []Order, total int, reserve bool) ([]*Stream, error) {
	streams, owners := make([]*Stream, len(orders)), make([]*chain.Owner, len(orders))
	for i, order := range orders {
		streams[i] = newStream(&g.options, order.Stream)
		streams[i].threads = runtime.GOMAXPROCS(0) / total // a decoder gets only cores that no other needs
		owners[i] = streams[i].owner()
	}
	outputs, err := g.chains.Build(owners, reserve)
	if err != nil {
		return nil, err
	}
	for i, s := range streams {
		s.setOutputs(outputs[i])
		s.Renew(orders[i])
	}
	return streams, nil
}

// Wait returns once the batches have ended, which they do after their streams.
func (g *Group) Wait() { g.chains.Wait() }

// Verdict returns the error that stands for all the streams of a group, each of which has logged its own.
func Verdict(anyFailed, deviceLost bool) error {
	switch {
	case deviceLost:
		return errors.Join(status.ErrLogged, plan.ErrDeviceLost)
	case anyFailed:
		return status.ErrLogged
	default:
		return nil
	}
}
