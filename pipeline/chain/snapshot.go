package chain

import (
	"sync"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
)

// latest holds what is to be seen of the last frame that an output published.
type latest struct {
	mutex  sync.Mutex
	shown  *snapshot
	copied time.Time
	reuse
}

type snapshot struct {
	item
	seq       uint64
	published time.Time
}

// set takes nil for none, and reports whether there was one before.
func (l *latest) set(next *snapshot) bool {
	l.mutex.Lock()
	before := l.shown
	l.shown = next
	l.mutex.Unlock()
	if before != nil {
		before.buffer.Release()
	}
	return before != nil
}

// hold returns the snapshot, if there is one, whose buffer the caller must release.
func (l *latest) hold() *snapshot {
	l.replacing.Lock()
	defer l.replacing.Unlock()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.shown != nil {
		l.shown.buffer.Hold()
	}
	return l.shown
}

// remember keeps a frame for viewers. One that lies in a batch is copied, and so only now and then: a camera
// that fell silent would hold the whole batch, and a slot of its shared memory.
func (o *Output) remember(it *item, seq uint64) {
	if o.Export || it.batch != nil && time.Since(o.latest.copied) < time.Second {
		return
	}
	kept := &snapshot{seq: seq, published: time.Now()}
	kept.Item = o.shownOf(it)
	kept.plan, kept.buffer = it.plan, it.buffer
	if it.batch == nil {
		kept.buffer.Hold()
	} else {
		var err error
		kept.buffer, err = o.pool.Lend(sink.ExtentOf(len(it.Samples), it.Image.Bytes(), it.Samples))
		if err != nil {
			return // the one before stays
		}
		if plan.Copy(o.Executor, plan.Move{To: kept.buffer.Data(), From: it.buffer.Data()}) != nil {
			kept.buffer.Release()
			return
		}
		o.latest.copied = time.Now()
	}
	o.latest.set(kept)
}

// View shows its last frame to a function: the image and results, and what black and white have become in it.
func (o *Output) View(use func(shown *tensor.Message, published time.Time) error) error {
	shown := o.latest.hold()
	if shown == nil {
		return o.errNothingYet()
	}
	defer shown.buffer.Release()
	image, err := plan.OnHost(o.Executor, shown.buffer.Data())
	if err != nil {
		return err
	}
	m := shown.results(shown.metadata(o.run, shown.seq))
	for _, zone := range shown.Zones {
		m.Outlines = append(m.Outlines, zone.Outline)
	}
	black, white := o.Levels()
	m.Tensors["levels"] = tensor.Of(append(black[:], white[:]...), 2, len(black))
	m.Tensors["image"] = tensor.Tensor{DType: shown.Image.DType, Shape: shown.plan.Shape(), Data: image}
	return use(m, shown.published)
}

// Snapshot returns a copy of its last frame as a message.
func (o *Output) Snapshot() (m wire.Message, err error) {
	err = o.View(func(shown *tensor.Message, _ time.Time) (err error) {
		m.Metadata = shown.Metadata
		m.Body.Data, err = tensor.Encode(&m.Metadata, shown.Tensors)
		return err
	})
	return m, err
}
