package sink

import (
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"
)

// eventBacklog is how many bytes of events wait for a server that is away.
const eventBacklog = 1 << 20

// Events publishes the streams' changes of state on a connection of its own, which tensors cannot block.
type Events struct {
	conn     *nats.Conn
	tensors  *NATS
	warnings rate.Sometimes
}

// ConnectEvents starts a second connection to the same servers. It leaves the telling of outages to the first.
func (n *NATS) ConnectEvents(url string, options ...nats.Option) (*Events, error) {
	e := &Events{tensors: n, warnings: rate.Sometimes{Interval: time.Minute}}
	own := []nats.Option{
		nats.Name("streamd events"), nats.RetryOnFailedConnect(true), nats.ReconnectBufSize(eventBacklog),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { e.warn(err) }),
	}
	var err error
	e.conn, err = nats.Connect(url, slices.Concat(persistence, own, options)...)
	return e, err
}

func (e *Events) warn(cause error) {
	e.warnings.Do(func() { slog.Warn("events are being lost", "cause", cause) })
}

// Announce publishes an event of a stream. While the tensors' connection answers, the event keeps its place among
// the stream's messages, so that a subscriber can stop at "ended".
func (e *Events) Announce(stream string, event []byte) {
	keepsPlace := e.tensors.Connected() && flush(e.tensors.conn)
	if err := e.conn.Publish(e.tensors.prefix+".events."+stream, event); err != nil {
		e.warn(err)
	} else if keepsPlace {
		flush(e.conn)
	}
}

// flush reports whether the server has all that was sent. The library's timeout starts only after a blocked write.
func flush(conn *nats.Conn) bool {
	done := make(chan bool, 1)
	go func() { done <- conn.IsConnected() && conn.FlushTimeout(maxSilence) == nil }()
	select {
	case ok := <-done:
		return ok
	case <-time.After(maxSilence):
		return false
	}
}

// Close gives the last events a moment, and disconnects.
func (e *Events) Close() {
	flush(e.conn)
	e.conn.Close()
}
