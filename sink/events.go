package sink

import (
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/internal/natsconn"
	"github.com/streamd-io/streamd/internal/status"
)

// eventBacklog is how many bytes of events wait for a server that is away.
const eventBacklog = 1 << 20

// Events publishes the streams' changes of state on a connection of its own, which tensors cannot block.
// It keeps each until the server has confirmed it.
type Events struct {
	conn     *natsconn.Conn
	tensors  *NATS
	wake     chan struct{}
	closed   chan struct{}
	warnings rate.Sometimes

	mutex   sync.Mutex
	queue   []event
	bytes   int
	lost    int
	offline time.Time // since when this connection has been down and the tensors' one up, if that is so
}

type event struct {
	message *nats.Msg
	done    chan struct{}
}

// ConnectEvents starts a second connection to the same servers. It leaves the telling of outages to the first.
func (n *NATS) ConnectEvents(url string, options ...nats.Option) (*Events, error) {
	e := &Events{tensors: n, wake: make(chan struct{}, 1), closed: make(chan struct{})}
	e.warnings.Interval = time.Minute
	own := []nats.Option{
		nats.Name("streamd events"), nats.RetryOnFailedConnect(true), nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // the receipts tell
	}
	var err error
	if e.conn, err = natsconn.Connect(url, slices.Concat(persistence, own, options)...); err != nil {
		return nil, err
	}
	n.pulse.witness.Store(e.conn.Conn)
	go e.run()
	return e, nil
}

// Announce publishes an event of a stream. While the server answers, the event keeps its place among the stream's
// messages, so that a subscriber can stop at "ended".
func (e *Events) Announce(stream string, body []byte) {
	mayBeUnderWay := e.tensors.conn.IsInProcess() || e.tensors.pulse.isFar() // the stream's last messages
	if mayBeUnderWay && e.tensors.Connected() {
		flush(e.tensors.conn.Conn, maxSilence)
	}
	next := event{&nats.Msg{Subject: e.tensors.prefix + ".events." + stream, Data: body}, make(chan struct{})}
	e.mutex.Lock()
	e.queue = append(e.queue, next)
	e.bytes += len(body)
	for e.bytes > eventBacklog {
		e.finish(errors.New("too many have waited for the server"))
	}
	isShutOut := e.isShutOut()
	e.mutex.Unlock()
	select {
	case e.wake <- struct{}{}:
	default:
	}
	if !isShutOut && e.tensors.Connected() {
		endsWithin(next.done, maxSilence)
	}
}

// finish takes the oldest event off the queue.
func (e *Events) finish(loss error) {
	oldest := e.queue[0]
	e.queue = e.queue[1:]
	e.bytes -= len(oldest.message.Data)
	close(oldest.done)
	if loss != nil {
		e.lost++
		e.warnings.Do(func() { slog.Warn("events are being lost", "lost", e.lost, "cause", loss) })
	}
}

func (e *Events) run() {
	for {
		select {
		case <-e.closed:
			return
		case <-e.wake:
		case <-time.After(pulseInterval):
		}
		isConnected := e.conn.IsConnected()
		e.mutex.Lock()
		if isConnected || !e.tensors.Connected() {
			e.offline = time.Time{}
		} else if e.offline.IsZero() {
			e.offline = time.Now()
		}
		waiting := slices.Clone(e.queue)
		e.mutex.Unlock()
		if isConnected {
			e.send(waiting)
		}
	}
}

// send leaves in the queue what has to be sent again. It does not wait for one receipt before it sends the next.
func (e *Events) send(events []event) {
	var receipts []*natsconn.Receipt
	var unsent error
	for _, next := range events {
		receipt, err := e.conn.Send(next.message)
		if unsent = err; err != nil {
			break
		}
		receipts = append(receipts, receipt)
	}
	for i, receipt := range receipts {
		<-receipt.Done
		if receipt.Err != nil && !errors.Is(receipt.Err, natsconn.ErrRefused) {
			return
		}
		e.settle(events[i], receipt.Err)
	}
	if errors.Is(unsent, nats.ErrMaxPayload) {
		e.settle(events[len(receipts)], unsent)
	}
}

// settle finishes an event, unless newer ones have pushed it out.
func (e *Events) settle(sent event, loss error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if !hasEnded(sent.done) {
		e.finish(loss)
	}
}

// isShutOut reports whether the connection has been down for longer than it takes to follow the tensors' one.
func (e *Events) isShutOut() bool {
	return !e.offline.IsZero() && time.Since(e.offline) > 2*maxSilence
}

// Problems says what keeps events from a server that answers.
func (e *Events) Problems() []status.Finding {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.isShutOut() {
		const problem = "events wait, since their own connection to NATS cannot be made; see the server's max_connections"
		return []status.Finding{diagnosis.NATSConnections.Of(problem)}
	}
	return refusalsOf(e.conn)
}

// Close gives the last events a moment, and disconnects.
func (e *Events) Close() {
	e.mutex.Lock()
	waiting := slices.Clone(e.queue)
	e.mutex.Unlock()
	if len(waiting) > 0 {
		last := waiting[len(waiting)-1]
		if !flush(e.conn.Conn, maxSilence) || !endsWithin(last.done, 2*pulseInterval) {
			slog.Warn("NATS may not have received the last events", "events", len(waiting))
		}
	}
	close(e.closed)
	e.conn.Close()
}
