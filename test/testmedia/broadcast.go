package testmedia

import (
	"bytes"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/streamd-io/streamd/test/testnats"
)

// Broadcast sends MPEG-TS over UDP when it is told to.
type Broadcast struct {
	Footage *Footage
	URL     string // to listen on; set by Start

	mutex    sync.Mutex
	conn     net.PacketConn
	to       net.Addr
	counters map[[2]byte]byte // by packet identifier
}

// Start finds a free port to send to.
func (b *Broadcast) Start(t testing.TB) *Broadcast {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	b.conn, b.counters = conn, map[[2]byte]byte{}
	b.to = &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: testnats.FreePort(t)}
	b.URL = "udp://" + b.to.String() + "?localaddr=127.0.0.1"
	return b
}

// Show changes the footage.
func (b *Broadcast) Show(footage *Footage) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.Footage = footage
}

// SendLosing sends one frame.
func (b *Broadcast) SendLosing(n int, loses Loss) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	ts := bytes.Clone(b.Footage.frame(n).ts)
	for packet := range slices.Chunk(ts, tsPacket) { // the counters carry on across laps and footage
		id := [2]byte{packet[1] & 0x1f, packet[2]}
		b.counters[id]++
		packet[3] = packet[3]&0xf0 | b.counters[id]&0x0f
	}
	datagrams := slices.Collect(slices.Chunk(ts, 7*tsPacket))
	for i, datagram := range datagrams {
		if !loses(i, len(datagrams)) {
			_, _ = b.conn.WriteTo(datagram, b.to) // nobody may be listening
		}
	}
}
