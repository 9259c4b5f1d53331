package sink

import (
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testnats"
)

// listeningRing keeps the last count of subscribers that it was told.
type listeningRing struct{ atomic.Int64 }

func (r *listeningRing) NoteSent(subscribers int) { r.Store(int64(subscribers)) }
func (r *listeningRing) NoteFetch(uint64)         {}

func TestARingHearsWhetherAnOutsideServerHasASubscriber(t *testing.T) {
	url := testnats.Start(t, &server.Options{}).ClientURL()
	publisher, err := Connect(url, "p", 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	defer publisher.Close()
	ring := &listeningRing{}
	ring.Store(-1)
	m := wire.Message{Metadata: tensor.Metadata{Samples: []tensor.Sample{{}}}, Body: wire.Body{Ring: ring}}
	send := func() {
		m.Seq++
		testnats.Eventually(t, "it is sent", func() bool { return publisher.Send(Route{Subject: "s"}, m) == nil })
	}
	send()
	testnats.Eventually(t, "it hears of none", func() bool { return ring.Load() == 0 })

	reader := testnats.Connect(t, url)
	if _, err := reader.SubscribeSync("p.s"); err != nil || reader.Flush() != nil {
		t.Fatal("it cannot subscribe: ", err)
	}
	send()
	if count := ring.Load(); count != 1 {
		t.Errorf("it has heard of %d subscribers", count)
	}
}
