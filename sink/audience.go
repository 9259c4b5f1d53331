package sink

import (
	"crypto/rand"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/natsconn"
	"github.com/streamd-io/streamd/internal/wire"
)

// A ring must keep a new subscriber's first bodies before it has shown how late it comes for them. So it is told of
// the subscribers to each.

// countSubscribers asks the embedded server. It returns 0 if all are our clients, which take only the newest frame.
// Those also listen for a file's calls, as otherwise only a subscriber to everything does.
func (s *sender) countSubscribers() int {
	if s.Subscribers == nil {
		return 1
	}
	all := s.Subscribers(s.subject)
	if all > 0 && all <= s.Subscribers(wire.ReadersPrefix+s.subject)-s.Subscribers(nats.InboxPrefix+"none."+s.subject) {
		return 0
	}
	return all
}

// echo finds out whether an outside server has any subscriber, which is all that it tells: a message with a reply
// subject comes back as "no responders" if it has none.
type echo struct {
	via          *natsconn.Conn
	subscription atomic.Pointer[nats.Subscription]
	ring         atomic.Pointer[wire.Ring]
}

// await returns the reply subject for a message whose body lies in a ring. Only its own connection gets the echo.
func (e *echo) await(via *natsconn.Conn, prefix string, ring wire.Ring) (subject string) {
	e.ring.Store(&ring)
	ring.NoteSent(1)
	if via != e.via {
		e.close()
		subscription, _ := via.Subscribe(prefix+".bodies."+rand.Text()+".unheard", e.receive) // or the message fails too
		e.via = via
		e.subscription.Store(subscription)
	}
	if subscription := e.subscription.Load(); subscription != nil {
		return subscription.Subject
	}
	return ""
}

func (e *echo) receive(answer *nats.Msg) {
	const noResponders = "503"
	if answer.Header.Get("Status") == noResponders {
		(*e.ring.Load()).NoteSent(0)
	}
}

func (e *echo) close() {
	if subscription := e.subscription.Swap(nil); subscription != nil {
		_ = subscription.Unsubscribe() // it fails only if the connection is closed
	}
}
