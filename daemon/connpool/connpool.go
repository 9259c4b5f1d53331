// Package connpool bounds a server's connections, in a way that lets no idle one keep a new one out.
// It is not for other programs.
package connpool

import (
	"container/list"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"
)

// evictionsPerSecond leaves a new connection time to speak during a flood, and yet empties the kernel's usual
// backlog of 4,096 in about a second.
const evictionsPerSecond = 4000

// Share returns how many connections take one of so many parts of the process's descriptors, up to a limit.
func Share(parts, most int) int {
	var descriptors unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &descriptors) // it fails only for a bad argument
	return int(max(min(descriptors.Cur/uint64(parts), uint64(most)), 1))
}

// Pool holds TCP connections, with or without TLS. When it has too many, it closes the one that it has held longest.
type Pool struct {
	name      string
	size      int
	evictions *rate.Limiter
	closed    atomic.Int64
	warnings  rate.Sometimes

	mutex  sync.Mutex
	order  list.List
	places map[net.Addr]*list.Element
}

// New takes what the log calls the connections.
func New(name string, size int) *Pool {
	return &Pool{
		name: name, size: size, places: map[net.Addr]*list.Element{},
		evictions: rate.NewLimiter(evictionsPerSecond, 16), warnings: rate.Sometimes{Interval: time.Minute},
	}
}

// Add takes a connection that the pool does not hold, and returns once there is room for it.
func (p *Pool) Add(conn net.Conn) {
	if !p.push(TCP(conn)) {
		return
	}
	_ = p.evictions.Wait(context.Background()) // only a context makes it fail
	oldest := p.popExcess()
	if oldest == nil {
		return
	}
	_ = oldest.SetLinger(0) // or the kernel would keep what a slow reader has not read
	if err := oldest.Close(); err == nil {
		total := p.closed.Add(1)
		p.warnings.Do(func() {
			slog.Warn("too many connections, so the oldest are closed", "kind", p.name, "limit", p.size, "closed", total)
		})
	}
}

// Remove leaves a connection open. It takes the very value that the connection's RemoteAddr returns.
func (p *Pool) Remove(remote net.Addr) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if place, isHeld := p.places[remote]; isHeld {
		p.order.Remove(place)
		delete(p.places, remote)
	}
}

func (p *Pool) push(conn *net.TCPConn) (isOverfull bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.places[conn.RemoteAddr()] = p.order.PushBack(conn)
	return p.order.Len() > p.size
}

func (p *Pool) popExcess() *net.TCPConn {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.order.Len() <= p.size {
		return nil
	}
	oldest := p.order.Remove(p.order.Front()).(*net.TCPConn)
	delete(p.places, oldest.RemoteAddr())
	return oldest
}

// TCP returns the socket under any TLS.
func TCP(conn net.Conn) *net.TCPConn {
	if secure, is := conn.(*tls.Conn); is {
		conn = secure.NetConn()
	}
	return conn.(*net.TCPConn)
}
