package ingest

// #include <libavcodec/avcodec.h>
import "C"

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"unsafe"

	"github.com/bluenviron/gortsplib/v5"
	"github.com/bluenviron/gortsplib/v5/pkg/base"
	"github.com/bluenviron/gortsplib/v5/pkg/liberrors"
	"github.com/pion/rtp"

	"github.com/streamd-io/streamd/internal/location"
)

// queuedUnits absorbs a slow keyframe or a server's opening burst. It also bounds the lag behind a slow decoder.
const queuedUnits = 64

// rtspInput has gortsplib carry the stream, since FFmpeg's demuxer holds each frame until the next begins.
type rtspInput struct {
	cancel  context.CancelFunc
	stopped sync.WaitGroup
	codec   *C.AVCodecParameters
	units   chan accessUnit // closed after err is set
	err     error
}

var errTransport = errors.New("the camera refuses the transport")

func openRTSP(ctx context.Context, where location.Location, options *Options) (input, track, error) {
	// TCP first: it loses no packets and passes firewalls.
	protocols := []gortsplib.Protocol{gortsplib.ProtocolTCP, gortsplib.ProtocolUDP}
	switch options.RTSPTransport {
	case "tcp":
		protocols = protocols[:1]
	case "udp":
		protocols = protocols[1:]
	}
	var err error
	for _, protocol := range protocols {
		in := &rtspInput{codec: C.avcodec_parameters_alloc(), units: make(chan accessUnit, queuedUnits)}
		var clockRate int
		if clockRate, err = in.connect(ctx, (*base.URL)(where.URL), protocol, options); err == nil {
			return in, track{codec: in.codec, timeBase: C.AVRational{1, C.int(clockRate)}, live: true}, nil
		}
		in.close()
		if err = explainRTSP(err); !errors.Is(err, errTransport) {
			return nil, track{}, err
		}
	}
	if len(protocols) == 1 {
		err = fmt.Errorf("%w %s; set rtsp_transport to auto", err, options.RTSPTransport)
	}
	return nil, track{}, err
}

func (in *rtspInput) connect(ctx context.Context, url *base.URL, protocol gortsplib.Protocol, options *Options) (clockRate int, err error) {
	ctx, in.cancel = context.WithCancel(ctx)
	note := func(err error) { slog.Debug("RTSP", "message", err) }
	client := &gortsplib.Client{
		Scheme: url.Scheme, Host: url.Host, Protocol: &protocol, UserAgent: "streamd",
		TLSConfig: &tls.Config{InsecureSkipVerify: options.SkipTLSVerify},
		// Longer than the watchdog's deadlines, so that it alone decides.
		ReadTimeout: (startupFactor + 1) * options.StallTimeout, InitialUDPReadTimeout: (startupFactor + 1) * options.StallTimeout,
		ListenPacket:  listenWithRoom,
		OnPacketsLost: func(uint64) {}, // the assembler sees the gap
		OnDecodeError: note, OnTransportSwitch: note,
	}
	if err := client.Start(); err != nil {
		return 0, err
	}
	in.stopped.Go(func() {
		<-ctx.Done()
		client.Close()
	})
	in.stopped.Go(func() {
		in.err = client.Wait()
		close(in.units)
	})

	session, _, err := client.Describe(url)
	if err != nil {
		return 0, err
	}
	media, format, codec, err := findVideo(session)
	if err != nil {
		return 0, err
	}
	in.codec.codec_type, in.codec.codec_id = C.AVMEDIA_TYPE_VIDEO, codec.id
	if size := len(codec.parameterSets); size > 0 {
		// Decoders read past the end.
		in.codec.extradata, in.codec.extradata_size = (*C.uint8_t)(C.av_mallocz(C.size_t(size+C.AV_INPUT_BUFFER_PADDING_SIZE))), C.int(size)
		copy(unsafe.Slice((*byte)(in.codec.extradata), size), codec.parameterSets)
	}
	if _, err := client.Setup(session.BaseURL, media, 0, 0); err != nil {
		return 0, err
	}
	assembler := &assembler{codec: codec, offer: func(unit accessUnit) bool { return in.offer(ctx, unit, options.Lossless) }}
	client.OnPacketRTP(media, format, func(packet *rtp.Packet) { assembler.add(packet) })
	_, err = client.Play(nil)
	return format.ClockRate(), err
}

// listenWithRoom asks for a socket buffer that holds a keyframe, and makes do with what the system grants.
func listenWithRoom(network, address string) (net.PacketConn, error) {
	conn, err := net.ListenPacket(network, address)
	if udp, ok := conn.(*net.UDPConn); ok {
		_ = udp.SetReadBuffer(4 << 20)
	}
	return conn, err
}

func (in *rtspInput) offer(ctx context.Context, unit accessUnit, wait bool) bool {
	if !wait && len(in.units) == cap(in.units) {
		return false
	}
	select {
	case in.units <- unit:
		return true
	case <-ctx.Done():
		return false
	}
}

func explainRTSP(err error) error {
	var status liberrors.ErrClientBadStatusCode
	errors.As(err, &status)
	explanations := map[base.StatusCode]error{
		base.StatusUnauthorized:         ErrUnauthorized,
		base.StatusNotFound:             errors.New("the server has no stream at this path"),
		base.StatusUnsupportedTransport: errTransport,
	}
	return cmp.Or(explanations[status.Code], err)
}

func (in *rtspInput) read(packet *C.AVPacket) (int64, error) {
	unit, open := <-in.units
	if !open {
		return 0, fmt.Errorf("the connection ended: %s", in.err.Error()) // an EOF here is no clean end
	}
	if err := errorOf(C.av_new_packet(packet, C.int(len(unit.data)))); err != nil {
		return 0, err
	}
	copy(unsafe.Slice((*byte)(packet.data), packet.size), unit.data)
	packet.pts = C.int64_t(unit.timestamp)
	return unit.lostBefore, nil
}

func (in *rtspInput) close() {
	in.cancel()
	in.stopped.Wait()
	C.avcodec_parameters_free(&in.codec)
}
