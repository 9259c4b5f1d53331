//go:build long

package test

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamd-io/streamd/internal/grace"
	"github.com/streamd-io/streamd/test/testnats"
)

// soakBroker is a stock server that suffers one fault after another.
type soakBroker struct {
	*testnats.Reloadable
	t      *testing.T
	faults map[string]int
}

func startSoakBroker(t *testing.T) *soakBroker {
	options := &server.Options{Users: usersDenying(), NoAuthUser: "reader", JetStream: true, StoreDir: t.TempDir()}
	return &soakBroker{testnats.StartReloadable(t, options), t, map[string]int{}}
}

// ownConnections counts those that the daemon has opened for single subjects.
func (b *soakBroker) ownConnections() (count int) {
	for name := range connections(b.t, b.Server) {
		if strings.HasPrefix(name, "streamd streamd.") {
			count++
		}
	}
	return count
}

func (b *soakBroker) disconnectDaemon() {
	for name, each := range connections(b.t, b.Server) {
		if strings.HasPrefix(name, "streamd") {
			_ = b.DisconnectClientByID(each.Cid) // it may just have gone
		}
	}
}

// run takes each kind of fault in turn, and leaves the server sound.
func (b *soakBroker) run(ctx context.Context, random *rand.Rand, streams []string) {
	wait := func(least, most int) { grace.Sleep(ctx, time.Duration(least+random.IntN(most-least+1))*time.Second) }
	faults := []fault{
		{"frozen subscriber", func() {
			defer testnats.FreezeSubscriber(b.t, b.Addr().String(), "streamd.>")()
			wait(5, 12)
		}},
		{"closed connections", b.disconnectDaemon},
		{"lower max_payload", func() {
			b.Reload(func(o *server.Options) { o.MaxPayload = 16 << 10 })
			wait(2, 4)
			b.Reload(func(o *server.Options) { o.MaxPayload = 1 << 20 })
			b.disconnectDaemon() // a server tells its limit only to a new connection
		}},
		{"refused subject", func() {
			subject := "streamd.frames." + streams[random.IntN(len(streams))]
			b.Reload(func(o *server.Options) { o.Users = usersDenying(subject) })
			wait(2, 4)
			b.Reload(func(o *server.Options) { o.Users = usersDenying() })
		}},
	}
	for next := 0; ; next++ {
		wait(4, 12)
		if ctx.Err() != nil {
			return
		}
		fault := faults[next%len(faults)]
		b.faults[fault.name]++
		fault.inject()
	}
}
