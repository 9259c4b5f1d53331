package sink

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/natsconn"
	"github.com/streamd-io/streamd/internal/wire"
)

const (
	// maxReceiptWait is how long one call waits for a server that answers, but not about this message.
	maxReceiptWait = 2 * time.Second
	// refusalPause keeps a subject that is forbidden from filling the network and the server's log.
	refusalPause = time.Second
	// maxIdle is how long a subject's sender, and any connection of its own, outlive its last message.
	maxIdle = time.Minute
)

// sender publishes one subject's messages in order, and learns what became of each.
type sender struct {
	*NATS
	subject string
	used    time.Time // under the mutex of NATS
	lane    atomic.Pointer[lane]
	opening atomic.Bool

	mutex sync.Mutex
	via   *natsconn.Conn // that the last message took
	run   string         // of that message
	seq   uint64
	// pending has the receipts that have not been read. Only a camera with a distant server has several.
	pending   []*natsconn.Receipt
	confirmed bool // the last that was read
	refusal   error
	refusedAt time.Time
	echo      echo
	timing
}

func (n *NATS) senderOf(subject string) *sender {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	s := n.senders[subject]
	if s == nil {
		s = &sender{NATS: n, subject: subject}
		n.senders[subject] = s
	}
	s.used = time.Now()
	return s
}

// sweep forgets the subjects of streams that have ended.
func (n *NATS) sweep() {
	for ; !n.conn.IsClosed(); time.Sleep(patience) {
		n.closeSenders(maxIdle)
	}
}

func (n *NATS) closeSenders(idle time.Duration) {
	var closing sync.WaitGroup
	defer closing.Wait()
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for subject, s := range n.senders {
		if time.Since(s.used) >= idle {
			delete(n.senders, subject)
			closing.Go(s.echo.close)
			closing.Go(s.lane.Swap(nil).close)
		}
	}
}

func (s *sender) send(m wire.Message) error {
	if len(s.pending) > 0 && m.Run == s.run && m.Seq == s.seq {
		return s.await()
	}
	if !s.Connected() {
		return wire.ErrUnavailable
	}
	if s.conn.IsInProcess() {
		return s.hand(m)
	}
	for len(s.pending) > 0 && hasEnded(s.pending[0].Done) {
		_ = s.readReceipt() // its message has been counted
	}
	via := s.route()
	mayRunAhead := m.Live && s.confirmed && s.pulse.isFar()
	if len(s.pending) > 0 && (!mayRunAhead || via != s.via || s.isLate(time.Since(s.pending[0].Sent))) {
		_ = s.await()
		if len(s.pending) > 0 {
			return wire.ErrUnavailable
		}
	}
	if time.Since(s.refusedAt) < refusalPause {
		return s.refusal
	}
	if err := s.publish(via, m); err != nil {
		return err
	}
	if mayRunAhead && s.confirmed {
		return nil
	}
	return s.await()
}

// hand gives a message to the embedded server, which forbids no subject and cannot be lost. A receipt would only
// cost the time of its round trip.
func (s *sender) hand(m wire.Message) error {
	if m.Body.Place == nil && m.Body.Len() >= wire.WorthSharing && !s.MayBeHeard(s.subject) {
		return nil
	}
	message := &nats.Msg{Subject: s.subject, Header: m.Header()}
	drop := s.store.Attach(message, m.Body, wire.Published)
	if err := s.conn.PublishMsg(message); err != nil {
		drop()
		return fmt.Errorf("%w: %w", wire.ErrUnavailable, err)
	}
	if m.Body.Ring != nil {
		m.Body.Ring.NoteSent(s.countSubscribers())
	}
	return nil
}

func (s *sender) publish(via *natsconn.Conn, m wire.Message) error {
	message := &nats.Msg{Subject: s.subject, Header: m.Header()}
	drop := s.store.Attach(message, m.Body, wire.Published)
	if m.Body.Ring != nil {
		message.Reply = s.echo.await(via, s.prefix, m.Body.Ring)
	}
	receipt, err := via.Send(message)
	if err != nil {
		drop()
		s.noteFailure()
		return fmt.Errorf("%w: %w", wire.ErrUnavailable, err)
	}
	if m.Run != s.run {
		s.timing = timing{}
	}
	s.via, s.run, s.seq = via, m.Run, m.Seq
	s.pending = append(s.pending, receipt)
	return nil
}

// await reads every pending receipt, and returns what the last says. Those that do not come stay pending.
func (s *sender) await() (err error) {
	for start := time.Now(); len(s.pending) > 0; {
		switch {
		case endsWithin(s.pending[0].Done, lateAfter/2):
			err = s.readReceipt()
		case !s.Connected() || time.Since(start) > maxReceiptWait:
			return wire.ErrUnconfirmed
		case s.isLate(time.Since(s.pending[0].Sent)):
			s.openLane()
		}
	}
	return err
}

func (s *sender) readReceipt() error {
	receipt := s.pending[0]
	s.pending = s.pending[1:]
	s.confirmed = receipt.Err == nil
	switch {
	case receipt.Err == nil:
		s.noteDelay(receipt.Took)
		return nil
	case errors.Is(receipt.Err, natsconn.ErrRefused):
		s.refusal, s.refusedAt = refusal{receipt.Err}, time.Now()
		return s.refusal
	default:
		s.noteFailure()
		return wire.ErrUnconfirmed
	}
}

// noteFailure starts afresh on the shared connection, whose server may be another now.
func (s *sender) noteFailure() {
	s.confirmed, s.timing = false, timing{}
	go s.lane.Swap(nil).close()
}

// refusal reads like its cause, and is wire.ErrUnavailable too, since a permission may yet be granted.
type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{r.error, wire.ErrUnavailable} }
