package testmedia

import (
	"bufio"
	"encoding/binary"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Visit is one connection to an OddCamera. Hooks may change its exported fields.
type Visit struct {
	Camera *OddCamera
	Number int            // of the connection, from 1
	Agent  string         // the client's User-Agent; FFmpeg's starts with Lavf
	State  map[string]any // for quirks, under their names

	Transport   string          // TCP or UDP, after SETUP
	Channels    [2]byte         // of RTP and RTCP over TCP
	Sockets     [2]*net.UDPConn // that send RTP and RTCP over UDP
	Peers       [2]*net.UDPAddr // that they send to
	Session     string
	PayloadType uint8
	SSRC        uint32
	Sequence    uint16 // of the next packet
	Timestamp   uint32 // of frame 0

	conn       net.Conn
	closed     chan struct{}
	hasSession atomic.Bool

	mutex   sync.Mutex
	playing bool
	paced   bool
}

func newVisit(c *OddCamera, conn net.Conn) *Visit {
	v := &Visit{
		Camera: c, Number: int(c.Connections.Add(1)), State: map[string]any{}, conn: conn, closed: make(chan struct{}),
		Session: "4F2A91C7", PayloadType: 96, SSRC: 0x1a2b3c4d, Sequence: 1000, Timestamp: 900000,
	}
	if c.Showing().Codec == "mjpeg" {
		v.PayloadType = 26
	}
	return v
}

// Close cuts the client off.
func (v *Visit) Close() { _ = v.conn.Close() }

func (v *Visit) serve() {
	reader := bufio.NewReader(v.conn)
	for {
		request, err := readRequest(reader)
		if err != nil {
			break
		}
		v.mutex.Lock()
		v.handle(request)
		v.mutex.Unlock()
	}
	v.hasSession.Store(false)
	v.Close()
	close(v.closed)
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.playing = false
	for _, socket := range v.Sockets {
		if socket != nil {
			_ = socket.Close()
		}
	}
}

// Write sends bytes on the RTSP connection as they are. It is for hooks.
func (v *Visit) Write(data []byte) {
	_ = v.conn.SetWriteDeadline(time.Now().Add(time.Minute))
	if _, err := v.conn.Write(data); err != nil {
		v.Close()
	}
}

// Interleave frames a packet for the RTSP connection.
func Interleave(channel byte, packet []byte) []byte {
	return append(binary.BigEndian.AppendUint16([]byte{'$', channel}, uint16(len(packet))), packet...)
}

// Transmit sends a message through the Wire hooks, and by the session's transport. It is for the other hooks.
func (v *Visit) Transmit(kind Message, data []byte) {
	if kind != AnswerMessage && v.Transport == "TCP" {
		data = Interleave(v.Channels[kind-RTPMessage], data)
	}
	for _, quirk := range v.Camera.Quirks {
		if quirk.Wire != nil && data != nil {
			data = quirk.Wire(v, kind, data)
		}
	}
	switch {
	case data == nil:
	case kind != AnswerMessage && v.Transport == "UDP":
		_, _ = v.Sockets[kind-RTPMessage].WriteToUDP(data, v.Peers[kind-RTPMessage]) // the viewer may have left
	default:
		v.Write(data)
	}
}

// play follows the answer to PLAY.
func (v *Visit) play() {
	if v.playing {
		return
	}
	v.playing = true
	v.Camera.Plays.Add(1)
	select {
	case v.Camera.viewers <- v:
	default: // nobody is asking
	}
	if v.Camera.Pace > 0 && !v.paced {
		v.paced = true
		v.Camera.tasks.Go(v.run)
	}
}

func (v *Visit) run() {
	ticker := time.NewTicker(v.Camera.Pace)
	defer ticker.Stop()
	for n := 0; v.Camera.Frames == 0 || n < v.Camera.Frames; n++ {
		v.SendLosing(n, func(int, int) bool { return false })
		select {
		case <-ticker.C:
		case <-v.closed:
			return
		}
	}
}

// openSockets finds two neighbouring ports, of which the first is even.
func (v *Visit) openSockets() error {
	for v.Sockets[1] == nil {
		first, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return err
		}
		port := portOf(first)
		second, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port ^ 1})
		if err != nil {
			_ = first.Close()
			continue
		}
		v.Sockets[port&1], v.Sockets[port&1^1] = first, second
	}
	return nil
}

func portOf(socket *net.UDPConn) int { return socket.LocalAddr().(*net.UDPAddr).Port }
