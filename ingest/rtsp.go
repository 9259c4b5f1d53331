package ingest

// #include <libavcodec/avcodec.h>
import "C"

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/bluenviron/gortsplib/v5"
	"github.com/bluenviron/gortsplib/v5/pkg/base"
	"github.com/bluenviron/gortsplib/v5/pkg/liberrors"
	"github.com/pion/rtp"
)

const (
	ownRTSP = "RTSP over "
	// dialTimeout ends just after the system's third try, since its fourth would leave a camera waiting for four seconds.
	dialTimeout    = 3500 * time.Millisecond
	goodbyeTimeout = 250 * time.Millisecond
	maxRefusals    = 20      // frames in a row that cannot be put together
	udpBufferBytes = 4 << 20 // for a keyframe
)

// transports is the order in which a source tries them.
type transports struct {
	order  []gortsplib.Protocol
	proven *atomic.Bool // the first has carried video
	tried  bool         // it has been set up
}

func newTransports(choice string) transports {
	// TCP first: it loses no packets and passes firewalls.
	order := []gortsplib.Protocol{gortsplib.ProtocolTCP, gortsplib.ProtocolUDP}
	if i := slices.Index([]string{"tcp", "udp"}, choice); i >= 0 {
		order = order[i : i+1]
	}
	return transports{order: order, proven: &atomic.Bool{}}
}

// next puts the other transport first if the camera agreed to one and has never sent anything.
func (t *transports) next() []gortsplib.Protocol {
	if t.tried && !t.proven.Load() {
		slices.Reverse(t.order)
	}
	t.tried = false
	return t.order
}

// setupError is a camera's refusal of one transport.
type setupError struct{ error }

func (e setupError) Unwrap() error { return e.error }

// openRTSP has gortsplib carry the stream, since FFmpeg's demuxer holds each frame until the next begins.
func (c connection) openRTSP(ctx context.Context) (input, track, error) {
	var err error
	for _, protocol := range c.transports.next() {
		queue := newBacklog(ctx, c.options.Lossless)
		t := track{live: true, carrier: ownRTSP + protocol.String(), decoderOptions: c.options.FFmpeg}
		if err = c.playRTSP(queue, protocol, &t); err == nil {
			c.transports.tried = true
			return queue, t, nil
		}
		queue.close()
		t.free()
		if !errors.As(err, &setupError{}) || errors.Is(c.explainRTSP(err), ErrUnauthorized) || ctx.Err() != nil {
			return nil, t, c.explainRTSP(err)
		}
	}
	if status, is := errors.AsType[liberrors.ErrClientBadStatusCode](err); is && (status.Code == base.StatusNotEnoughBandwidth || status.Code == base.StatusServiceUnavailable) {
		return nil, track{}, c.explainRTSP(err)
	}
	if order := c.transports.order; len(order) == 1 {
		return nil, track{}, failf(refused, "the camera refuses the transport %s; set rtsp_transport to auto", strings.ToLower(order[0].String()))
	}
	return nil, track{}, failf(refused, "the camera refuses both TCP and UDP; try rtsp_client: ffmpeg (%v)", c.explainRTSP(err))
}

func (c connection) playRTSP(queue *backlog, protocol gortsplib.Protocol, t *track) error {
	url := (*base.URL)(c.where.URL)
	note := func(err error) { c.pass("RTSP", err.Error()) }
	patience := c.options.StartTimeout + 2*c.options.StallTimeout // so that the watchdog alone decides
	client := &gortsplib.Client{
		Scheme: url.Scheme, Host: url.Host, Protocol: &protocol, UserAgent: "streamd",
		TLSConfig:   &tls.Config{InsecureSkipVerify: c.options.SkipTLSVerify},
		ReadTimeout: patience, InitialUDPReadTimeout: patience, WriteTimeout: patience,
		DialContext: dialUntil(queue.ctx), ListenPacket: listenWithRoom,
		OnPacketsLost: func(uint64) {}, // the assembler sees the gap
		OnDecodeError: note, OnTransportSwitch: note,
	}
	if err := client.Start(); err != nil {
		return err
	}
	queue.writers.Go(func() {
		<-queue.ctx.Done()
		client.Close()
	})
	var refusal atomic.Pointer[error]
	queue.writers.Go(func() {
		err := c.explainRTSP(client.Wait())
		queue.end(*cmp.Or(refusal.Load(), &err))
	})

	session, _, err := client.Describe(url)
	if errors.Is(explainSystem(err), errDisconnected) {
		return failf(disconnected, "the server hung up without an RTSP answer; check the port, and whether it takes rtsp:// or rtsps://")
	}
	if err != nil {
		return err
	}
	media, codec, err := findVideo(session, c.options.Track, t)
	if err != nil {
		return err
	}
	t.setCodec(codec.id)
	t.timeBase = C.AVRational{1, C.int(codec.ClockRate())}
	if size := len(codec.parameterSets); size > 0 {
		// Decoders read past the end.
		t.codec.extradata, t.codec.extradata_size = (*C.uint8_t)(C.av_mallocz(C.size_t(size+C.AV_INPUT_BUFFER_PADDING_SIZE))), C.int(size)
		copy(unsafe.Slice((*byte)(t.codec.extradata), size), codec.parameterSets)
	}
	if _, err := client.Setup(session.BaseURL, media, 0, 0); err != nil {
		return setupError{err}
	}
	assembler := &assembler{codec: codec}
	assembler.offer = func(unit accessUnit) {
		p := unit.packet(codec.id)
		p.cameraTime, _ = client.PacketNTP(media, &rtp.Packet{Header: rtp.Header{PayloadType: codec.PayloadType(), Timestamp: uint32(unit.timestamp)}})
		queue.offer(p)
	}
	assembler.refuse = func(cause error, inARow int) {
		if note(cause); inARow == maxRefusals {
			refusal.Store(new(failf(unsupported, "its packets are not the %s that it announced, or are packed oddly; try rtsp_client: ffmpeg (%v)", codecName(codec.id), cause)))
			queue.stop()
		}
	}
	proven := c.transports.proven
	client.OnPacketRTP(media, codec.Format, func(packet *rtp.Packet) {
		proven.Store(true)
		assembler.add(packet)
	})
	_, err = client.Play(nil)
	return err
}

func (u *accessUnit) packet(codec C.enum_AVCodecID) *packet {
	p := &packet{avPacket: C.av_packet_alloc(), codec: codec, arrival: time.Now(), gap: u.gap}
	C.av_new_packet(p.avPacket, C.int(len(u.data)))
	copy(p.data(), u.data)
	if p.pts = C.int64_t(u.timestamp); u.suspect {
		p.flags |= C.AV_PKT_FLAG_CORRUPT
	}
	if u.starts {
		p.flags |= C.AV_PKT_FLAG_KEY
	}
	return p
}

// dialUntil makes connections that close soon after ctx ends. gortsplib cannot interrupt a write or a TLS handshake,
// and the delay leaves it time to say goodbye, without which a camera keeps the session.
func dialUntil(ctx context.Context) func(context.Context, string, string) (net.Conn, error) {
	return func(dialing context.Context, network, address string) (net.Conn, error) {
		// A camera that has restarted without closing resets the connection at the first probe.
		probing := net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: 120}
		conn, err := (&net.Dialer{Timeout: dialTimeout, KeepAliveConfig: probing}).DialContext(dialing, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { time.AfterFunc(goodbyeTimeout, func() { _ = conn.Close() }) })
		}
		return conn, err
	}
}

// listenWithRoom makes do with the socket buffer that the system grants.
func listenWithRoom(network, address string) (net.PacketConn, error) {
	conn, err := net.ListenPacket(network, address)
	if udp, ok := conn.(*net.UDPConn); ok {
		_ = udp.SetReadBuffer(udpBufferBytes)
	}
	return conn, err
}

func (c connection) explainRTSP(err error) error {
	status, isStatus := errors.AsType[liberrors.ErrClientBadStatusCode](err)
	network, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case errors.As(err, new(*failure)):
		return err
	case isStatus:
		return explainStatus(int(status.Code))
	case errors.As(err, new(*net.DNSError)):
		return errUnknownHost
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errCertificate
	case errors.As(err, &tls.RecordHeaderError{}):
		return failf(refused, "the server does not speak TLS on this port; try rtsp://")
	case explainSystem(err) != nil:
		return explainSystem(err)
	case isNetwork && network.Timeout():
		return errNoAnswer
	case isNetwork:
		return failf(unreachable, "%v", network.Err) // without the local port, which differs each time
	default:
		return failf(unsupported, "the answer is not RTSP that we can use; check the port, or try rtsp_client: ffmpeg (%.200s)", c.scrub(err.Error()))
	}
}
