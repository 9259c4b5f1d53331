package testnats

import (
	"bytes"
	"cmp"
	"io"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// Proxy stands before a server, and can freeze as a stopped process does: its sockets stay open and nothing is read.
type Proxy struct {
	URL string

	mutex  sync.Mutex
	thawed chan struct{}
	choke  atomic.Int64
	stall  atomic.Pointer[stall]
	ended  <-chan struct{}
}

// StartProxy runs a proxy until the test ends.
func StartProxy(t testing.TB, behind *server.Server) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	p := &Proxy{URL: "nats://" + listener.Addr().String(), thawed: make(chan struct{})}
	close(p.thawed)
	p.ended = t.Context().Done()
	address := behind.Addr().String()
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.join(client, address)
		}
	}()
	return p
}

// Freeze lasts until thaw is called or the test ends.
func (p *Proxy) Freeze(t testing.TB) (thaw func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	thawed := make(chan struct{})
	p.thawed = thawed
	thaw = sync.OnceFunc(func() { close(thawed) })
	t.Cleanup(thaw)
	return thaw
}

// ChokeAfter has each new connection freeze for good, and alone, once its client has sent so many bytes.
func (p *Proxy) ChokeAfter(size int64) { p.choke.Store(size) }

type stall struct {
	text  []byte
	pause time.Duration
}

// StallAt has a connection pause each time that it carries some text, as a server does for a subscriber that is behind.
func (p *Proxy) StallAt(text string, pause time.Duration) { p.stall.Store(&stall{[]byte(text), pause}) }

func (p *Proxy) join(client net.Conn, address string) {
	defer client.Close()
	upstream, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer upstream.Close()
	go func() {
		defer client.Close()
		_, _ = io.Copy(gate{p, client}, upstream)
	}()
	limit := cmp.Or(p.choke.Load(), math.MaxInt64)
	if _, err := io.CopyN(gate{p, upstream}, client, limit); err == nil {
		<-p.ended
	}
}

type gate struct {
	proxy *Proxy
	to    io.Writer
}

func (g gate) Write(data []byte) (int, error) {
	g.proxy.mutex.Lock()
	thawed := g.proxy.thawed
	g.proxy.mutex.Unlock()
	<-thawed
	if s := g.proxy.stall.Load(); s != nil && bytes.Contains(data, s.text) {
		time.Sleep(s.pause)
	}
	return g.to.Write(data)
}
