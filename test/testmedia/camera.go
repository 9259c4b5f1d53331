package testmedia

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/bluenviron/gortsplib/v5"
	"github.com/bluenviron/gortsplib/v5/pkg/auth"
	"github.com/bluenviron/gortsplib/v5/pkg/description"
	"github.com/bluenviron/gortsplib/v5/pkg/format"
	"github.com/bluenviron/gortsplib/v5/pkg/ntp"
	"github.com/pion/rtcp"
	"github.com/pion/rtp"
)

// Loss says whether the network loses one of a frame's packets.
type Loss func(packet, of int) bool

// Camera is an RTSP server that sends frames when it is told to, so it stalls by not being told.
// Its description has no parameter sets, like that of many cameras.
type Camera struct {
	Codec              string   // of numbered frames, if there is no footage
	Footage            *Footage // to start with
	Username, Password string
	Basic              bool   // and not Digest
	Refuses            string // a transport: TCP or UDP
	SilentOver         string // a transport that it agrees to and never sends by
	TLS                *Certificate
	Path               string    // /main if empty
	Clock              time.Time // if set, it reports this as the time of frame 0
	PacketBytes        int       // if zero, so few that even a small frame has several packets
	SplitsParameters   bool      // it sends parameter sets as a frame of their own

	// Repack, if set, may change each packet of video before it is sent.
	Repack func(*rtp.Packet)

	URL string // set by Start
	*Link

	t       testing.TB
	server  *gortsplib.Server
	viewers chan *gortsplib.ServerConn

	mutex  sync.Mutex
	stream *gortsplib.ServerStream
	silent *gortsplib.ServerStream
	encode func([]byte) ([]*rtp.Packet, error)
	offset uint32 // of its RTP clock
}

// Start serves the camera on a free port until the test ends.
func (c *Camera) Start(t testing.TB) *Camera {
	t.Helper()
	c.t, c.viewers, c.Path = t, make(chan *gortsplib.ServerConn, 256), cmp.Or(c.Path, "/main")
	if c.Footage == nil {
		c.Footage = Footage{Codec: c.Codec}.Film(t)
	}
	c.mutex.Lock() // keeps requests out until the stream exists
	defer c.mutex.Unlock()
	c.Link = newLink(t)
	c.listen()
	c.offer()
	t.Cleanup(func() {
		c.server.Close()
		c.stream.Close()
		c.silent.Close()
	})
	c.URL = "rtsp://" + c.Addr().String() + c.Path
	if c.TLS != nil {
		c.URL = "rtsps" + c.URL[len("rtsp"):]
	}
	return c
}

func (c *Camera) listen() {
	// UDP needs two neighbouring ports, which only trying can find.
	for port := 20000 + 2*rand.IntN(5000); ; port += 2 {
		c.server = &gortsplib.Server{
			Handler: handler{c}, RTSPAddress: c.Addr().String(), WriteQueueSize: 1 << 13, DisableRTCPSenderReports: true,
			UDPRTPAddress: fmt.Sprint("127.0.0.1:", port), UDPRTCPAddress: fmt.Sprint("127.0.0.1:", port+1),
			Listen: func(string, string) (net.Listener, error) { return c.Link, nil },
			TLSListen: func(_, _ string, config *tls.Config) (net.Listener, error) {
				return tls.NewListener(c.Link, config), nil
			},
			AuthMethods: []auth.VerifyMethod{auth.VerifyMethodDigestMD5},
		}
		if c.Basic {
			c.server.AuthMethods = []auth.VerifyMethod{auth.VerifyMethodBasic}
		}
		if c.TLS != nil {
			c.server.TLSConfig = c.TLS.config
		}
		if err := c.server.Start(); err == nil || port > 32000 {
			check(c.t, err)
			return
		}
	}
}

// offer makes the streams for the footage's codec, with sound as their first track.
func (c *Camera) offer() {
	payloadBytes := cmp.Or(c.PacketBytes, 400)
	var video format.Format
	switch c.Footage.Codec {
	case "hevc":
		offered := &format.H265{PayloadTyp: 96}
		encoder, _ := offered.CreateEncoder()
		encoder.PayloadMaxSize = payloadBytes
		video, c.encode = offered, c.byUnits(encoder.Encode, func(unit []byte) bool { return unit[0]>>1 < 32 })
	case "mjpeg":
		offered := &format.MJPEG{}
		encoder, _ := offered.CreateEncoder()
		video, c.encode = offered, encoder.Encode
	default:
		offered := &format.H264{PayloadTyp: 96, PacketizationMode: 1}
		encoder, _ := offered.CreateEncoder()
		encoder.PayloadMaxSize = payloadBytes
		video, c.encode = offered, c.byUnits(encoder.Encode, func(unit []byte) bool { return unit[0]&0x1f <= 5 })
	}
	for _, stream := range []**gortsplib.ServerStream{&c.stream, &c.silent} {
		*stream = &gortsplib.ServerStream{Server: c.server, Desc: &description.Session{Medias: []*description.Media{
			{Type: description.MediaTypeAudio, Formats: []format.Format{
				&format.G711{MULaw: true, SampleRate: 8000, ChannelCount: 1},
			}},
			{Type: description.MediaTypeVideo, Formats: []format.Format{video}},
		}}}
		check(c.t, (*stream).Initialize())
	}
}

func (c *Camera) byUnits(
	encode func([][]byte) ([]*rtp.Packet, error), isSlice func([]byte) bool,
) func([]byte) ([]*rtp.Packet, error) {
	return func(frame []byte) (preamble []*rtp.Packet, err error) {
		units := bytes.Split(frame, []byte{0, 0, 1})[2:] // without the delimiter that MPEG-TS has added
		for i := range units {
			units[i] = bytes.TrimRight(units[i], "\x00")
		}
		if first := slices.IndexFunc(units, isSlice); c.SplitsParameters && first > 0 {
			if preamble, err = encode(units[:first]); err != nil {
				return nil, err
			}
			units = units[first:]
		}
		packets, err := encode(units)
		return append(preamble, packets...), err
	}
}

// Show changes the footage. Like a real camera, it cuts its viewers off for another codec, but not for another size.
func (c *Camera) Show(footage *Footage) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	before := c.Footage
	c.Footage = footage
	if footage.Codec != before.Codec {
		c.stream.Close()
		c.silent.Close()
		c.offer()
	}
}

// Jump moves the camera's RTP clock.
func (c *Camera) Jump(by time.Duration) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.offset += uint32(int64(math.Round(by.Seconds() * 90000)))
}

// Viewer waits until a client plays the stream, and returns the function that cuts it off.
func (c *Camera) Viewer() (disconnect func()) {
	c.t.Helper()
	select {
	case conn := <-c.viewers:
		return conn.Close
	case <-time.After(time.Minute):
		c.t.Fatal("no client has played the stream")
		return nil
	}
}

// Send sends the frames from first to last, except that the network loses those listed.
func (c *Camera) Send(first, last int, lost ...int) {
	for n := first; n <= last; n++ {
		c.SendLosing(n, func(int, int) bool { return slices.Contains(lost, n) })
	}
}

// SendLosing sends one frame.
func (c *Camera) SendLosing(n int, loses Loss) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	frame, video := c.Footage.frame(n), c.stream.Desc.Medias[1]
	packets, err := c.encode(bytes.Clone(frame.data))
	if err != nil {
		c.t.Error(err)
		return
	}
	for i, packet := range packets {
		if c.Repack != nil {
			c.Repack(packet)
		}
		packet.Timestamp = c.offset + uint32((n+frame.delay)*ticksAFrame)
		if !loses(i, len(packets)) {
			_ = c.stream.WritePacketRTP(video, packet) // a viewer may be leaving
		}
	}
	if !c.Clock.IsZero() {
		report := &rtcp.SenderReport{SSRC: packets[0].SSRC, NTPTime: ntp.Encode(c.Clock), RTPTime: c.offset}
		_ = c.stream.WritePacketRTCP(video, report)
	}
}

// SendSound sends a packet of the audio track.
func (c *Camera) SendSound(n int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	_ = c.stream.WritePacketRTP(c.stream.Desc.Medias[0], &rtp.Packet{
		Header: rtp.Header{Version: 2, SequenceNumber: uint16(n), Timestamp: uint32(160 * n)}, Payload: make([]byte, 160),
	})
}
