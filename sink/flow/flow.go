package flow

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/wire"
)

const (
	// A flow keeps at most so many messages, and beyond the first two so many bytes.
	maxKept      = 1024
	maxKeptBytes = 16 << 20
	// maxKeptSlots leaves the rest of a ring to the chain and to the readers.
	maxKeptSlots = 3
	maxReaders   = 1024
	// answerSpread is how long the other readers have to answer a call, after the first.
	answerSpread = 3 * tick
	// A wait that lasts so long is logged.
	longWait = 10 * time.Second
)

// Hold keeps a message's body as it is until release is called.
type Hold func() (release func())

// Flow keeps one subject's messages until its readers have them. One goroutine sends, and then closes it.
// A nil Flow keeps none.
type Flow struct {
	control          *Control
	subject, address string
	log              *slog.Logger
	hasCalled        bool
	longWaits        sync.Once

	// These are under the Control's mutex.
	callEnds time.Duration // until then it keeps messages for readers that it does not know yet
	kept     []*kept
	bytes    int
	sent     uint64 // follows the last seq
	groups   map[groupName]*group
	readers  int
	changed  chan struct{} // is closed at the next review, if anybody waits
}

type kept struct {
	wire.Message
	hold    Hold
	release func()
	isKept  atomic.Bool
}

// Send waits until every reader has room for a message or ctx ends, and then hands it to send.
func (f *Flow) Send(ctx context.Context, m wire.Message, hold Hold, send func(wire.Message) error) error {
	if f == nil {
		return send(m)
	}
	if err := f.call(m); err != nil {
		return err
	}
	f.await(ctx, func() bool { return f.hasRoom(m) })
	m.Flow = f.address
	k := f.keep(m, hold)
	err := send(k.Message)

	f.control.mutex.Lock()
	defer f.control.mutex.Unlock()
	if err == nil {
		f.sent = m.Seq + 1
	} else {
		for _, g := range f.groups {
			g.confirm(m.Seq)
		}
		f.drop(func(each *kept) bool { return each == k })
	}
	f.review()
	return err
}

// call asks the subject's readers to report, before its first message.
func (f *Flow) call(first wire.Message) error {
	if f.hasCalled {
		return nil
	}
	c := f.control
	if !c.link.Connected() {
		return wire.ErrUnavailable
	}
	c.mutex.Lock()
	c.flows[f.address] = f
	f.callEnds = c.now + c.patience.Call
	c.mutex.Unlock()
	first.Flow = f.address
	conn, _ := c.link.Wire()
	call := &nats.Msg{Subject: wire.ReadersPrefix + f.subject, Reply: f.address, Header: first.Header()}
	if conn.PublishMsg(call) != nil {
		return wire.ErrUnavailable
	}
	f.hasCalled = true
	return nil
}

// await returns once a condition holds, which it tests under the mutex.
func (f *Flow) await(ctx context.Context, condition func() bool) {
	start := time.Now()
	for changed := f.watch(condition); changed != nil; changed = f.watch(condition) {
		if time.Since(start) > longWait {
			f.longWaits.Do(func() { f.log.Info("the file waits for a subscriber", "subject", f.subject) })
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// watch returns nil if a condition holds, and otherwise a channel that is closed when it may.
func (f *Flow) watch(condition func() bool) <-chan struct{} {
	f.control.mutex.Lock()
	defer f.control.mutex.Unlock()
	if condition() {
		return nil
	}
	if f.changed == nil {
		f.changed = make(chan struct{})
	}
	return f.changed
}

func (f *Flow) hasRoom(next wire.Message) bool {
	switch count := len(f.kept); {
	case count >= maxKept:
		return false
	case next.Body.Place != nil && count >= maxKeptSlots:
		return false
	case count >= 2 && f.bytes+next.Body.Len() > maxKeptBytes:
		return false
	}
	for _, g := range f.groups {
		if !g.hasRoom() {
			return false
		}
	}
	return true
}

func (f *Flow) keep(m wire.Message, hold Hold) *kept {
	k := &kept{Message: m, hold: hold, release: hold()}
	k.isKept.Store(true)
	k.Body.IsNeeded = k.isKept.Load
	f.control.mutex.Lock()
	defer f.control.mutex.Unlock()
	f.kept = append(f.kept, k)
	f.bytes += m.Body.Len()
	for _, g := range f.groups {
		g.owed = append(g.owed, debt{m.Seq, f.control.now})
	}
	return k
}

// note takes in a report, and returns the reader's group unless it has none now.
func (f *Flow) note(report wire.Report) *group {
	now := f.control.now
	f.callEnds = min(f.callEnds, now+answerSpread)
	name := groupOf(report)
	g := f.groups[name]
	if g == nil {
		g = &group{isQueue: report.Queue != "", readers: map[string]*reader{}}
		for _, k := range f.kept {
			if k.Seq >= report.Next {
				g.owed = append(g.owed, debt{k.Seq, now})
			}
		}
	}
	if g.readers[report.Reader] == nil && f.readers >= maxReaders {
		return nil
	}
	f.groups[name] = g
	g.note(report, now)
	if report.Leave {
		return nil
	}
	return g
}

// findMissed returns a copy of the first message that a group should have had by now, with a hold of its own.
func (f *Flow) findMissed(g *group) *kept {
	if g == nil {
		return nil
	}
	seq, isMissed := g.takeMissed(f.control.now, f.control.patience.Silence)
	i := slices.IndexFunc(f.kept, func(k *kept) bool { return k.Seq == seq })
	if !isMissed || i < 0 || seq >= f.sent {
		return nil
	}
	return &kept{Message: f.kept[i].Message, release: f.kept[i].hold()}
}

// review gives up the readers that have failed, lets go of what all the others have, and wakes the sender.
func (f *Flow) review() {
	c := f.control
	oldestOwed := ^uint64(0)
	f.readers = 0
	for name, g := range f.groups {
		for _, cause := range g.giveUp(c.now, c.patience) {
			f.log.Warn("the file no longer waits for a subscriber", "subject", f.subject, "cause", cause)
		}
		f.readers += len(g.readers)
		if len(g.readers) == 0 {
			delete(f.groups, name)
		} else if len(g.owed) > 0 {
			oldestOwed = min(oldestOwed, g.owed[0].seq)
		}
	}
	if c.now >= f.callEnds {
		f.drop(func(k *kept) bool { return k.Seq < min(f.sent, oldestOwed) })
	}
	if f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
}

func (f *Flow) drop(which func(*kept) bool) {
	f.kept = slices.DeleteFunc(f.kept, func(k *kept) bool {
		if !which(k) {
			return false
		}
		f.bytes -= k.Body.Len()
		k.isKept.Store(false)
		k.release()
		return true
	})
}

// Drain waits until the readers have every message so far, or until ctx ends. Any goroutine may call it.
func (f *Flow) Drain(ctx context.Context) {
	if f == nil {
		return
	}
	var last *kept
	f.await(ctx, func() bool {
		if len(f.kept) == 0 {
			return true
		}
		last = cmp.Or(last, f.kept[len(f.kept)-1])
		return f.kept[0].Seq > last.Seq
	})
}

// Close lets go of the messages that are left.
func (f *Flow) Close() {
	if f == nil {
		return
	}
	f.control.mutex.Lock()
	defer f.control.mutex.Unlock()
	f.drop(func(*kept) bool { return true })
	f.review()
	delete(f.control.flows, f.address)
}
