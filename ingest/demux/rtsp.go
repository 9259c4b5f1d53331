package demux

import (
	"context"
	"errors"
	"maps"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/nal"
)

const (
	queueOption = "reorder_queue_size"
	// FFmpeg looks for gaps in RTP's sequence numbers only if it has a queue to put packets in order, which over TCP it
	// has not. There it would wait after each gap until the queue is full, so this is the shortest that it takes for one.
	shortestQueue, noQueue = "2", "0"
	// habitPackets that each skip the same count of numbers show how a camera counts, and no loss.
	habitPackets = 24
)

// OpenRTSP is OpenContainer for FFmpeg's RTSP client, which it makes notice lost packets over TCP too.
func OpenRTSP(ctx context.Context, o Options) (Input, *av.Track, error) {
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
	options := map[string]string{queueOption: queue}
	maps.Copy(options, o.FFmpeg)
	o.RTSPTransport, o.FFmpeg = "tcp", options
	return o
}

// rtpNumbers is what the sequence numbers of a connection have shown.
type rtpNumbers struct {
	packets, gaps, missed int
	isUneven              bool  // the gaps differ
	bytes                 int64 // of the frames that have been handed out
	// lostEarly is where the last gap lies among the frames that FFmpeg kept while it examined the stream, plus one.
	lostEarly int64
}

func (n *rtpNumbers) note(counts av.RTPCounts) {
	n.packets += counts.Interleaved
	if counts.Gaps == 0 {
		return
	}
	n.isUneven = n.isUneven || counts.Missed == 0 || n.gaps > 0 && counts.Missed != n.missed
	n.gaps, n.missed = n.gaps+counts.Gaps, counts.Missed
	if n.bytes == 0 {
		n.lostEarly = counts.LostAt + 1
	}
}

// alwaysSkip reports whether each packet so far has followed the same gap.
func (n *rtpNumbers) alwaysSkip() bool {
	const unjudged = 3 // the first, one that waits in the queue, and one after the number 0
	return n.gaps > 0 && n.packets > 0 && !n.isUneven && n.gaps+unjudged+n.packets>>15 >= n.packets
}

// judgeRTPGaps corrects the marks on the frames around a gap.
func (d *Demuxer) judgeRTPGaps(p *av.Packet) {
	l, n := &d.losses, &d.losses.rtp
	for ahead := 0; n.alwaysSkip() && n.packets < habitPackets; ahead++ {
		if _, err := d.Peek(ahead); err != nil {
			break
		}
	}
	switch {
	case p.Codec == nal.MJPEG, n.alwaysSkip() && n.packets >= habitPackets: // FFmpeg drops a JPEG that lacks a part
		p.Unmark(av.Corrupt)
	case n.bytes < n.lostEarly:
		p.Mark(av.Corrupt)
	case l.suspect && nal.Survey(p.Codec, p.Data()).Opens: // the gap lay before it
		l.suspect = false
	}
	n.bytes += int64(p.Size())
}
