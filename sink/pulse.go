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
	// maxSilence is how long a server may answer on no connection before it counts as unreachable.
	maxSilence = time.Second
	// farAway is the round trip from which waiting for each receipt would cost a camera frames.
	farAway = 10 * time.Millisecond
	// farPings must all take that long, since on a busy host the first after a reconnection often does.
	farPings = 4
)

// pulse knows whether the server answers. Asking the connection would wait for as long as a write or a handshake does.
type pulse struct {
	isEmbedded bool // the server is then never away: a ping that is slow only shows that this process is busy
	beats      atomic.Bool
	outages    atomic.Uint64
	answered   atomic.Int64 // pings since the last outage
	isNear     atomic.Bool  // one of them was quick
	// witness is a connection that carries little. If it is answered, the server is there and only holds ours up.
	witness atomic.Pointer[nats.Conn]
}

// stop is told that the connection has been lost.
func (p *pulse) stop() {
	p.beats.Store(false)
	p.outages.Add(1)
	p.answered.Store(0)
	p.isNear.Store(false)
}

func (p *pulse) isFar() bool { return p.answered.Load() >= farPings && !p.isNear.Load() }

func (p *pulse) noteAnswer(took time.Duration) {
	if took <= farAway {
		p.isNear.Store(true)
	}
	p.answered.Add(1)
}

// watch pings the server until the connection is closed.
func (p *pulse) watch(conn *nats.Conn, onStall func()) {
	warnings := rate.Sometimes{Interval: time.Minute}
	for isOpen := true; isOpen; time.Sleep(pulseInterval) {
		start, done := time.Now(), make(chan struct{})
		go func() {
			defer close(done)
			p.ping(conn)
		}()
		for !endsWithin(done, maxSilence/2) {
			witness := p.witness.Load()
			switch {
			case witness != nil && flush(witness, maxSilence/2):
				if time.Since(start) > maxSilence && p.beats.Load() {
					onStall()
				}
			case !endsWithin(done, time.Until(start.Add(maxSilence))) && !p.isEmbedded && p.beats.Swap(false):
				warnings.Do(func() { slog.Warn("NATS does not answer; sending nothing until it does", "for", maxSilence) })
			}
		}
		isOpen = !conn.IsClosed()
	}
}

func (p *pulse) ping(conn *nats.Conn) {
	start := time.Now()
	wasConnected := conn.IsConnected()
	answered := wasConnected && conn.FlushTimeout(patience) == nil
	if answered {
		p.noteAnswer(time.Since(start))
	}
	if wasConnected && !answered && conn.IsConnected() && len(conn.Servers()) > 1 {
		_ = conn.ForceReconnect() // the client's own pings would take three times as long to try another
	}
	p.beats.Store(answered || wasConnected && p.isEmbedded)
}

// endsWithin reports whether a channel is closed in time.
func endsWithin(done <-chan struct{}, limit time.Duration) bool {
	select {
	case <-done:
	case <-time.After(limit):
	}
	return hasEnded(done)
}

func hasEnded(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// flush reports whether the server has all that was sent. The library's timeout starts only after a blocked write.
func flush(conn *nats.Conn, limit time.Duration) bool {
	done := make(chan bool, 1)
	go func() { done <- conn.IsConnected() && conn.FlushTimeout(limit) == nil }()
	select {
	case ok := <-done:
		return ok
	case <-time.After(limit):
		return false
	}
}
