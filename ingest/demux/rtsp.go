package demux

import (
	"context"
	"errors"
	"maps"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/failure"
)

const (
	queueOption = "reorder_queue_size"
	// FFmpeg looks for gaps in RTP's sequence numbers only if it has a queue to put packets in order, which over TCP it
	// has not. There it would wait after each gap until the queue is full, so this is the shortest that it takes for one.
	shortestQueue, noQueue = "2", "0"
)

var errWideTables = failure.New(failure.Unsupported,
	"FFmpeg's RTSP client misreads JPEG with 16-bit tables; set the camera to H.264, or raise its JPEG quality")

// playError is a camera's refusal to play what it has set up.
type playError struct{ error }

func (e playError) Unwrap() error { return e.error }

// OpenRTSP is OpenContainer for FFmpeg's RTSP client. It asks for more than the video only if the camera insists.
func OpenRTSP(ctx context.Context, o Options) (Input, *av.Track, error) {
	in, t, err := openNoticingLosses(ctx, o)
	if !errors.As(err, &playError{}) {
		return in, t, err
	}
	return openNoticingLosses(ctx, o.withDefault("allowed_media_types", "video+audio+data+subtitle"))
}

// openNoticingLosses makes FFmpeg notice lost packets over TCP too.
func openNoticingLosses(ctx context.Context, o Options) (Input, *av.Track, error) {
	_, hasQueue := o.FFmpeg[queueOption]
	transport, hasTransport := o.FFmpeg["rtsp_transport"]
	if hasQueue || transport == "udp" || transport == "udp_multicast" || !hasTransport && o.RTSPTransport == "udp" {
		return OpenContainer(ctx, o)
	}
	in, t, err := OpenContainer(ctx, o.overTCP(shortestQueue))
	switch {
	case errors.Is(err, av.ErrRenumbered): // so soon that its numbers mean nothing
		return OpenContainer(ctx, o.overTCP(noQueue))
	case errors.Is(err, av.ErrNoTransport) && !hasTransport && o.RTSPTransport != "tcp":
		o.RTSPTransport = "udp"
		return OpenContainer(ctx, o)
	default:
		return in, t, err
	}
}

func (o Options) overTCP(queue string) Options {
	o.RTSPTransport = "tcp"
	return o.withDefault(queueOption, queue)
}

// withDefault sets one of FFmpeg's options, unless the user has.
func (o Options) withDefault(name, value string) Options {
	options := map[string]string{name: value}
	maps.Copy(options, o.FFmpeg)
	o.FFmpeg = options
	return o
}
