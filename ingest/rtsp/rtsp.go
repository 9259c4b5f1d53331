// Package rtsp turns an RTSP camera into packets of video, through gortsplib, since FFmpeg's demuxer holds each frame
// until the next begins. It is not for other programs.
package rtsp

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

	"github.com/bluenviron/gortsplib/v5"
	"github.com/bluenviron/gortsplib/v5/pkg/base"
	"github.com/bluenviron/gortsplib/v5/pkg/liberrors"
	"github.com/pion/rtp"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/trust"
)

const (
	// dialTimeout ends just after the system's third try, since its fourth would leave a camera waiting four seconds.
	dialTimeout = 3500 * time.Millisecond
	// GoodbyeTimeout is how long a connection outlasts its input, for the TEARDOWN that frees the camera's session.
	GoodbyeTimeout = 250 * time.Millisecond
	maxRefusals    = 20 // frames in a row that cannot be put together
)

// Client connects to one camera, and remembers which transport works.
type Client struct {
	timeout    time.Duration
	transports []gortsplib.Protocol // in the order of trying
	tried      bool                 // the first has been set up
	proven     atomic.Bool          // it has carried video
	accepted   atomic.Bool
	hasPackets atomic.Bool
}

// ErrHungUpOnLogin may be a camera's way of refusing a password.
var ErrHungUpOnLogin = failure.New(failure.Disconnected,
	"the camera hung up when it was sent the login; check the username and password")

// LoginAccepted reports whether the camera has taken our login. It is false for one that asks for none.
func (c *Client) LoginAccepted() bool { return c.accepted.Load() }

// HasPackets reports whether any RTP packet has come on the latest connection.
func (c *Client) HasPackets() bool { return c.hasPackets.Load() }

// NewClient takes tcp, udp, or anything else for both, and how long a read or a write may take.
func NewClient(transport string, timeout time.Duration) *Client {
	// TCP first: it loses no packets and passes firewalls.
	transports := []gortsplib.Protocol{gortsplib.ProtocolTCP, gortsplib.ProtocolUDP}
	if i := slices.Index([]string{"tcp", "udp"}, transport); i >= 0 {
		transports = transports[i : i+1]
	}
	return &Client{timeout: timeout, transports: transports}
}

// setupError is a camera's refusal of one transport.
type setupError struct{ error }

func (e setupError) Unwrap() error { return e.error }

// Open returns an input that ends with ctx.
func (c *Client) Open(ctx context.Context, o demux.Options) (demux.Input, *av.Track, error) {
	if c.tried && !c.proven.Load() { // the camera agreed to a transport, and has never sent anything
		slices.Reverse(c.transports)
	}
	var cause error
	for _, transport := range c.transports {
		queue := demux.NewBacklog(ctx, o.Lossless)
		video, err := c.play(queue, o, transport)
		c.tried = err == nil
		if err == nil {
			t := av.NewTrack(video.name, video.parameterSets, video.ClockRate())
			t.Number, t.Of = video.number, video.of
			t.Live, t.Carrier = true, "RTSP over "+transport.String()
			t.DecoderOptions, t.OptionRemedy = o.FFmpeg, ", or set rtsp_client to ffmpeg"
			return queue, t, nil
		}
		queue.Close()
		if !errors.As(err, &setupError{}) || errors.Is(explain(err, o), failure.ErrUnauthorized) || ctx.Err() != nil {
			return nil, nil, explain(err, o)
		}
		cause = err
	}
	return nil, nil, c.explainRefusal(cause, o)
}

func (c *Client) explainRefusal(err error, o demux.Options) error {
	switch status, _ := errors.AsType[liberrors.ErrClientBadStatusCode](err); {
	case status.Code == base.StatusNotEnoughBandwidth, status.Code == base.StatusServiceUnavailable:
		return explain(err, o)
	case len(c.transports) == 1:
		name := strings.ToLower(c.transports[0].String())
		return failure.New(failure.Refused, "the camera refuses the transport %s; set rtsp_transport to auto", name)
	default:
		const message = "the camera refuses both TCP and UDP (%v)"
		return failure.New(failure.Refused, message, explain(err, o))
	}
}

func (c *Client) play(queue *demux.Backlog, o demux.Options, transport gortsplib.Protocol) (*video, error) {
	url := (*base.URL)(o.URL)
	log := func(err error) { o.Log.Print("RTSP", err.Error()) }
	client := &gortsplib.Client{
		Scheme: url.Scheme, Host: url.Host, Protocol: &transport, UserAgent: "streamd",
		ReadTimeout: c.timeout, InitialUDPReadTimeout: c.timeout, WriteTimeout: c.timeout,
		DialContext: dialUntil(queue.Context), ListenPacket: listenWithRoom,
		OnPacketsLost: func(uint64) {}, // the assembler sees the gap
		OnDecodeError: log, OnTransportSwitch: log,
	}
	if url.Scheme == "rtsps" {
		var err error
		if client.TLSConfig, err = (trust.Settings{SkipVerify: o.SkipTLSVerify}).Config(o.URL.Hostname()); err != nil {
			return nil, err
		}
	}
	redirect := holdRedirects(client)
	c.hasPackets.Store(false)
	var authorized atomic.Bool
	client.OnRequest = func(request *base.Request) { authorized.Store(request.Header["Authorization"] != nil) }
	if err := client.Start(); err != nil {
		return nil, err
	}
	queue.Writers.Go(func() {
		<-queue.Context.Done()
		client.Close()
	})
	var refusal atomic.Pointer[error]
	assembler := newAssembler(packing{}, nil, nil)
	queue.Writers.Go(func() {
		err := explain(client.Wait(), o)
		assembler.close()
		queue.End(*cmp.Or(refusal.Load(), &err))
	})

	session, _, err := client.Describe(url)
	if location := redirect.Load(); err != nil && location != nil {
		return nil, failure.Redirect{Location: *location}
	}
	c.accepted.Store(err == nil && authorized.Load())
	if errors.Is(failure.OfSystem(err), failure.ErrDisconnected) {
		if authorized.Load() {
			return nil, ErrHungUpOnLogin
		}
		return nil, failure.New(failure.Disconnected,
			"the server hung up without an RTSP answer; check the port, and whether it takes rtsp:// or rtsps://")
	}
	if err != nil {
		return nil, err
	}
	video, err := findVideo(session, o.Track)
	if err != nil {
		return nil, err
	}
	if _, err := client.Setup(session.BaseURL, video.media, 0, 0); err != nil {
		return nil, setupError{err}
	}
	assembler.use(video.packing)
	assembler.offer = func(p *av.Packet) {
		header := rtp.Header{PayloadType: video.PayloadType(), Timestamp: uint32(p.Pts())}
		p.CameraTime, _ = client.PacketNTP(video.media, &rtp.Packet{Header: header})
		queue.Offer(p)
	}
	assembler.refuse = func(cause error, inARow int) {
		const message = "its packets are not the %s that it announced, or are packed oddly (%v)"
		log(cause)
		if inARow == maxRefusals {
			refusal.Store(new(failure.New(failure.Unsupported, message, video.name, cause)))
			queue.Stop()
		}
	}
	client.OnPacketRTP(video.media, video.Format, func(packet *rtp.Packet) {
		c.proven.Store(true)
		c.hasPackets.Store(true)
		assembler.add(packet)
	})
	_, err = client.Play(nil)
	return video, err
}

// holdRedirects keeps a client from following one, and returns where its location will be.
func holdRedirects(client *gortsplib.Client) *atomic.Pointer[string] {
	var location atomic.Pointer[string]
	client.OnResponse = func(answer *base.Response) {
		if to := answer.Header["Location"]; answer.StatusCode/100 == 3 && len(to) > 0 {
			location.Store(&to[0])
			delete(answer.Header, "Location")
		}
	}
	return &location
}

// dialUntil makes connections that close soon after ctx ends. gortsplib cannot interrupt a write or a TLS handshake.
func dialUntil(ctx context.Context) func(context.Context, string, string) (net.Conn, error) {
	return func(dialing context.Context, network, address string) (net.Conn, error) {
		// A camera that has restarted without closing resets the connection at the first probe.
		probing := net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: 120}
		conn, err := (&net.Dialer{Timeout: dialTimeout, KeepAliveConfig: probing}).DialContext(dialing, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { time.AfterFunc(GoodbyeTimeout, func() { _ = conn.Close() }) })
		}
		return conn, err
	}
}

// listenWithRoom makes do with the socket buffer that the system grants.
func listenWithRoom(network, address string) (net.PacketConn, error) {
	conn, err := net.ListenPacket(network, address)
	if udp, ok := conn.(*net.UDPConn); ok {
		_ = udp.SetReadBuffer(demux.UDPBufferBytes)
	}
	return conn, err
}

func explain(err error, o demux.Options) error {
	status, isStatus := errors.AsType[liberrors.ErrClientBadStatusCode](err)
	switch {
	case failure.Reason(err) != failure.Other, errors.As(err, &failure.Redirect{}):
		return err
	case isStatus:
		return failure.OfStatus(int(status.Code))
	case errors.As(err, &tls.RecordHeaderError{}):
		return failure.New(failure.Refused, "the server does not speak TLS on this port; try rtsp://")
	case failure.OfNetwork(err) != nil:
		return failure.OfNetwork(err)
	default:
		const message = "the answer is not RTSP that we can use; check the port (%.200s)"
		return failure.New(failure.Unsupported, message, o.Log.Scrub(err.Error()))
	}
}
