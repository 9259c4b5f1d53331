// Package rtsp turns an RTSP camera into packets of video, through gortsplib, since FFmpeg's demuxer holds each frame
// until the next begins. It is not for other programs.
package rtsp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bluenviron/gortsplib/v5"
	"github.com/bluenviron/gortsplib/v5/pkg/base"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/login"
	"github.com/streamd-io/streamd/ingest/trust"
)

const (
	userAgent   = "streamd"
	maxRefusals = 20 // frames in a row that cannot be put together
	// retryWait is how long a refused login is not tested again, once that has failed. Cameras lock accounts.
	retryWait = time.Hour
)

// Client connects to one camera, and remembers which keepalives it needs.
type Client struct {
	timeout    time.Duration
	transports []gortsplib.Protocol // in the order of trying
	accepted   atomic.Bool
	retried    atomic.Pointer[time.Time] // since a login was last accepted
	habits     atomic.Pointer[keepaliveHabits]
}

// NewClient takes tcp, udp, or anything else for both, and how long a read or a write may take.
func NewClient(transport string, timeout time.Duration) *Client {
	// TCP first: it loses no packets and passes firewalls.
	transports := []gortsplib.Protocol{gortsplib.ProtocolTCP, gortsplib.ProtocolUDP}
	if i := slices.Index([]string{"tcp", "udp"}, transport); i >= 0 {
		transports = transports[i : i+1]
	}
	c := &Client{timeout: timeout, transports: transports}
	c.habits.Store(&keepaliveHabits{})
	return c
}

// LoginAccepted reports whether the camera has taken our login. It is false for one that asks for none.
func (c *Client) LoginAccepted() bool { return c.accepted.Load() }

func (c *Client) mayRetry() bool {
	if last := c.retried.Load(); last != nil && time.Since(*last) < retryWait {
		return false
	}
	c.retried.Store(new(time.Now()))
	return true
}

// Open returns an input that ends with ctx.
func (c *Client) Open(ctx context.Context, o demux.Options) (demux.Input, *av.Track, error) {
	var cause error
	for _, transport := range c.transports {
		queue := demux.NewBacklog(ctx, o.Lossless)
		video, err := c.play(queue, o, transport)
		if err == nil {
			t := av.NewTrack(video.name, video.parameterSets, video.clockRate)
			t.Number, t.Of = video.number, video.of
			t.Live, t.Carrier = true, "RTSP over "+transport.String()
			t.DecoderOptions, t.OptionRemedy = decoderOptions(o), ", or set rtsp_client to ffmpeg"
			return queue, t, nil
		}
		queue.Close()
		if !errors.As(err, &setupError{}) || ctx.Err() != nil {
			return nil, nil, explain(err, o)
		}
		if cause == nil || refusesTransport(cause) { // which says less than any other failure
			cause = err
		}
	}
	return nil, nil, c.explainSetup(cause, o)
}

// decoderOptions leaves out those that TLS has used.
func decoderOptions(o demux.Options) map[string]string {
	options := maps.Clone(o.FFmpeg)
	if o.URL.Scheme == "rtsps" {
		maps.DeleteFunc(options, func(name, _ string) bool { return slices.Contains(trust.Options, name) })
	}
	return options
}

func (c *Client) play(queue *demux.Backlog, o demux.Options, transport gortsplib.Protocol) (*video, error) {
	var refusal atomic.Pointer[error]
	s := &session{client: c, options: o, login: login.New(o.URL.User), overTCP: transport == gortsplib.ProtocolTCP}
	s.login.MayRetry = c.mayRetry
	s.newReceiver = func(v *video) *receiver { return s.receiveInto(queue, v, &refusal) }
	client, err := s.start(queue.Context, transport)
	if err != nil {
		return nil, err
	}
	ended := make(chan bool, 1)
	queue.Writers.Go(func() {
		<-queue.Context.Done()
		client.Close()
	})
	queue.Writers.Go(func() {
		err := explain(client.Wait(), o)
		ended <- queue.Context.Err() != nil // before the reader hears of the end, and stops the queue itself
		if s.receiver != nil {
			s.receiver.assembler.close()
		}
		queue.End(*cmp.Or(refusal.Load(), &err))
	})

	described, _, err := client.Describe((*base.URL)(o.URL).CloneWithoutCredentials())
	if errors.Is(failure.OfSystem(err), failure.ErrDisconnected) {
		return nil, errNoRTSP
	}
	if err != nil {
		return nil, err
	}
	url, err := s.setUp(client, described.Medias[0])
	if err != nil {
		return nil, err
	}
	err = s.play(client, url)
	if err == nil {
		queue.Writers.Go(func() { s.keepAlive(url, ended) })
	}
	return s.video, err
}

func (s *session) start(ctx context.Context, transport gortsplib.Protocol) (_ *gortsplib.Client, err error) {
	o, timeout := s.options, s.client.timeout
	var security *tls.Config
	if o.URL.Scheme == "rtsps" {
		if security, err = trust.FromOptions(o.FFmpeg, o.SkipTLSVerify).Config(o.URL.Hostname()); err != nil {
			return nil, err
		}
	}
	dial := s.dialUntil(ctx, security)
	client := &gortsplib.Client{
		Scheme: o.URL.Scheme, Host: o.URL.Host, Protocol: &transport, UserAgent: userAgent,
		ReadTimeout: timeout, InitialUDPReadTimeout: timeout, WriteTimeout: timeout,
		DialContext: dial, DialTLSContext: dial, ListenPacket: s.listen, AnyPortEnable: true,
		OnPacketsLost: func(uint64) {}, // the assembler sees the gap
		OnDecodeError: s.log, OnTransportSwitch: s.log,
		OnRequest: func(request *base.Request) {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			if request.Method == base.Setup {
				request.URL = s.trackURL // gortsplib would change its host
			}
			s.prepare(request)
		},
	}
	return client, client.Start()
}

func (s *session) log(err error) { s.options.Log.Print("RTSP", err.Error()) }

// receiveInto returns a receiver that fills the queue, and stops it with a refusal if the packets make no frames.
func (s *session) receiveInto(queue *demux.Backlog, v *video, refusal *atomic.Pointer[error]) *receiver {
	r := &receiver{video: v, log: s.log, reorders: !s.overTCP && !v.isEncrypted}
	offer := func(p *av.Packet) {
		p.CameraTime = r.cameraTime(uint32(p.Pts()))
		queue.Offer(p)
	}
	refuse := func(cause error, inARow int) {
		s.log(cause)
		if inARow != maxRefusals {
			return
		}
		if failure.Reason(cause) == failure.Other {
			const message = "its packets are not the %s that it announced, or are packed oddly (%v)"
			cause = failure.New(failure.Unsupported, message, v.name, cause)
		}
		refusal.Store(&cause)
		queue.Stop()
	}
	r.assembler = newAssembler(v.packing, offer, refuse)
	return r
}
