package chain

import (
	"slices"
	"sync"
	"time"

	"github.com/streamd-io/streamd/pipeline/meter"
)

// members are the outputs that feed a batch. They share one queue, so that a silent one holds up no other.
// In an export each has its own and they take turns, which makes the batches the same every time.
type members struct {
	queues []chan *applicant
	turn   int

	// These belong to the Builder.
	newest  chan *applicant
	feeding int    // have not left
	running int    // have not been told to stop
	abandon func() // ends the batch's context
}

// applicant is a member that has a frame. That stays in the mailbox, to be replaced, until there are rows for it.
type applicant struct {
	isLive   bool
	take     func() *item // the same one each time
	answered chan struct{}
}

func (a *applicant) refuse(cause error) {
	if it := a.take(); it.err == nil {
		it.end(cause)
	}
	close(a.answered)
}

// next returns nil at the deadline, or once every member has left.
func (m *members) next(deadline <-chan time.Time) *applicant {
	for len(m.queues) > 0 {
		m.turn %= len(m.queues)
		select {
		case next := <-m.queues[m.turn]:
			if next != nil {
				m.turn++
				return next
			}
			m.queues = slices.Delete(m.queues, m.turn, m.turn+1)
		case <-deadline:
			return nil
		}
	}
	return nil
}

// member is an output's part in a batch.
type member struct {
	output *Output
	batch  *batch
	queue  chan *applicant
	quit   func() // it has no more frames
	resign func() // those that it had need not be tried again
}

// apply returns the output's next frame once that has rows in a batch, or has ended.
func (m *member) apply(isLive bool) *item {
	a := &applicant{isLive: isLive, take: sync.OnceValue(m.output.take), answered: make(chan struct{})}
	select {
	case m.queue <- a:
	case <-m.batch.complete:
		a.refuse(meter.Limit)
	case <-m.output.lastChance.Done():
		a.refuse(errStopped)
	}
	<-a.answered
	return a.take()
}

// leave may be called again, and on no member at all.
func (m *member) leave() {
	if m != nil {
		m.quit()
	}
}

// enrol makes an output a member of its batch, which is made if no other member is running.
func (b *Builder) enrol(o *Output) *member {
	key := o.Batch.Fingerprint // the same for members from different readings of the config
	if b.batches[key] == nil {
		b.batches[key] = b.newBatch(o.Batch, o.Clip)
	}
	joined := b.batches[key]
	if b.options.Export || joined.newest == nil {
		joined.newest = make(chan *applicant)
		joined.queues = append(joined.queues, joined.newest)
	}
	joined.feeding++
	joined.running++
	isLast := func(count *int) bool {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		*count--
		if *count == 0 && b.batches[key] == joined {
			delete(b.batches, key)
		}
		return *count == 0
	}
	m := &member{output: o, batch: joined, queue: joined.newest}
	m.quit = sync.OnceFunc(func() {
		if isLast(&joined.feeding) || b.options.Export {
			close(m.queue)
		}
	})
	m.resign = func() {
		if isLast(&joined.running) {
			joined.abandon()
		}
	}
	return m
}
