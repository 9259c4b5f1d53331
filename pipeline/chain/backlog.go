package chain

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/model"
)

// maxBacklog requests keep the crops' model busy while the next frame is on its way there.
const maxBacklog = 2

// backlog pulls cameras' frames at the pace of their crops' model, where that is slower than the frames' own.
// Or else each camera would have frames waiting there, and age would grow with the number of cameras.
// The outputs that have the same models share one.
type backlog struct {
	// front is held by the output that chooses its frame next. The others queue for it in order.
	front chan struct{}
	// waiting counts the requests that have no turn yet. Only frames that came by the front count, so it does clear.
	waiting atomic.Int32
	eased   chan struct{}
}

// backlogOf returns nil unless crops go to a model too.
func (b *Builder) backlogOf(models []plan.Model) *backlog {
	if len(models) < 2 {
		return nil
	}
	var key string
	for _, m := range models {
		key += fmt.Sprintln(m.Subject, m.Provider, m.Threads)
		if m.File != nil {
			key += fmt.Sprintln(m.File.Path)
		}
	}
	if b.backlogs[key] == nil {
		b.backlogs[key] = &backlog{front: make(chan struct{}, 1), eased: make(chan struct{}, 1)}
	}
	return b.backlogs[key]
}

// reserveFrame returns the turn of a frame that is expected to have crops, once the backlog has room for them.
func (b *backlog) reserveFrame(ctx context.Context, reserve func() model.Turn) model.Turn {
	select {
	case b.front <- struct{}{}:
		defer func() { <-b.front }()
	case <-ctx.Done():
	}
	for b.waiting.Load() >= maxBacklog && ctx.Err() == nil {
		select {
		case <-b.eased:
		case <-ctx.Done():
		}
	}
	return reserve()
}

// reserveCrops is part of the backlog until it has the turn. A frame that has not queued has a nil one.
func (b *backlog) reserveCrops(ctx context.Context, crops model.Model) model.Turn {
	if b == nil {
		return crops.Reserve(ctx)
	}
	b.waiting.Add(1)
	turn := crops.Reserve(ctx)
	b.waiting.Add(-1)
	select {
	case b.eased <- struct{}{}:
	default:
	}
	return turn
}
