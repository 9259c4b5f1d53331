package broker

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/test/testnats"
)

func TestAFrozenSubscriberStallsNoPublisherWithTheSettingThatWeAdvise(t *testing.T) {
	embedded, err := startEmbedded(config.NATS{Listen: "127.0.0.1:0", AllowAnonymous: true}, -1)
	if err != nil {
		t.Fatal(err)
	}
	defer embedded.Shutdown()
	for name, c := range map[string]struct {
		server *server.Server
		stalls bool
	}{
		"stock":    {testnats.Start(t, &server.Options{}), true},
		"advised":  {testnats.Start(t, &server.Options{NoFastProducerStall: true}), false},
		"embedded": {embedded, false},
	} {
		t.Run(name, func(t *testing.T) {
			testnats.FreezeSubscriber(t, c.server.Addr().String(), "s")
			conn := testnats.Connect(t, "", nats.InProcessServer(c.server))
			for frame := make([]byte, 1<<20); conn.Stats().OutBytes < 80<<20; {
				if err := conn.Publish("s", frame); err != nil {
					t.Fatal(err)
				}
			}
			if stalls := c.server.NumStalledClients(); stalls > 0 != c.stalls {
				t.Errorf("the publisher was stalled %d times", stalls)
			}
		})
	}
}
