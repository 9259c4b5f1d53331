package sink

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"
)

const (
	pulseInterval = 250 * time.Millisecond
	// maxSilence bounds what is written to a frozen server, all of which it passes on late when it thaws.
	maxSilence = time.Second
)

// pulse knows whether the server answers. Asking the connection would wait for as long as a write or a handshake does.
type pulse struct{ beats atomic.Bool }

// watch pings the server until the connection is closed.
func (p *pulse) watch(conn *nats.Conn) {
	warnings := rate.Sometimes{Interval: time.Minute}
	for ; ; time.Sleep(pulseInterval) {
		silence := time.AfterFunc(maxSilence, func() {
			if p.beats.Swap(false) {
				warnings.Do(func() { slog.Warn("NATS does not answer; sending nothing until it does", "for", maxSilence) })
			}
		})
		status := conn.Status()
		answered := status == nats.CONNECTED && conn.FlushTimeout(patience) == nil
		silence.Stop()
		if status == nats.CONNECTED && !answered && conn.IsConnected() && len(conn.Servers()) > 1 {
			_ = conn.ForceReconnect() // the client's own pings would take three times as long to try another
		}
		p.beats.Store(answered)
		if status == nats.CLOSED {
			return
		}
	}
}
