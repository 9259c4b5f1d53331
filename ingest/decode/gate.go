package decode

import (
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/clock"
	"github.com/streamd-io/streamd/ingest/continuity"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/nal"
)

// Gate stands before a decoder. Any sign of damage closes it, and a keyframe opens it again.
// After a loss, FFmpeg would smear every frame up to the next keyframe without a word.
type Gate struct {
	Decoder    *Decoder
	Faults     int64 // of a file
	FirstFault error

	track       *av.Track
	clock       *clock.Clock
	keepDamaged bool
	onDrop      func(frames int64, late bool)

	broken     bool  // the decoder lacks something that the next frames may refer to
	from, to   int64 // the packets among which the damage lies
	late       bool  // it began with the decoder falling behind
	recovering bool  // no clean picture has come since the last start
	reopen     bool  // the next start needs a new decoder

	// In an open GOP, frames that are shown before the keyframe refer to the GOP before it.
	leading  bool
	startPTS int64
	start    int64 // the serial of the last start

	beganWhole bool  // the file's first frames refer to nothing that it lacks
	place      int64 // of the last packet, in a sequence of pictures

	counters   *nal.CounterReader
	continuity continuity.Checker
	shownAt    time.Duration // of the last packet that had a time
}

// NewGate takes over the decoder's OnFault and OnSigns. The clock tells whether any frame has come.
// onDrop hears of the frames that a camera loses. With keepDamaged, those that can be decoded are not among them.
func NewGate(d *Decoder, c *clock.Clock, keepDamaged bool, onDrop func(frames int64, late bool)) *Gate {
	g := &Gate{
		Decoder: d, track: d.Track, clock: c, keepDamaged: keepDamaged, onDrop: onDrop,
		broken: d.Track.Live, startPTS: av.NoTime, counters: d.Track.NewCounterReader(),
	}
	d.OnFault, d.OnSigns = g.decoderFault, g.decoderSigns
	return g
}

// Admit is false for a camera's packet that could only make a damaged frame. It calls flush to drain the decoder.
func (g *Gate) Admit(p *av.Packet, flush func() error) (admitted bool, err error) {
	if g.track.Live {
		if admitted, err := g.admitLive(p, flush); !admitted {
			return false, err
		}
	} else if p.IsDamaged() {
		g.CountDamage(p)
		if !p.Is(av.Key) {
			p.Mark(av.Corrupt)
		}
		if p.Zeroed || p.Is(av.Corrupt) && g.hasBegun() { // the B-frames that refer to it come out before it does
			g.breakAt(g.Decoder.Serial + 1)
		}
	}
	if g.Decoder.Serial == 0 {
		// The other decoders leave out a keyframe's leading frames.
		g.beganWhole = !g.track.Live && p.Is(av.Key) && (!nal.HasUnits(p.Codec) || p.Role(g.track.NewReader()).Resets)
		if p.Codec == nal.MPEG4 && !p.CanStart() { // the other decoders wait for a keyframe
			g.breakAt(1)
		}
	}
	return true, nil
}

func (g *Gate) admitLive(p *av.Packet, flush func() error) (admitted bool, err error) {
	if p.IsDamaged() {
		if !g.broken && !g.KeepsDamaged() { // what the decoder holds is clean, and would be stale by the next keyframe
			err = flush()
		}
		g.countGap(p.Gap)
		g.breakAt(g.Decoder.Serial + 1)
	}
	if err == nil && (g.broken || g.reopen) && !p.Is(av.Corrupt) && p.CanStart() {
		err = flush()
		if err == nil && g.reopen {
			err = g.Decoder.Open()
		}
		g.Restart()
		g.reopen, g.startPTS = false, p.Pts()
		if g.isIDR(p) {
			g.startPTS = av.NoTime
		}
	}
	const maxLeading = 16 // more are a clock that has stepped back
	sinceStart := g.Decoder.Serial - g.start
	g.leading = p.Pts() != av.NoTime && p.Pts() < g.startPTS && sinceStart < maxLeading && !p.CanStart()
	if !g.leading && sinceStart >= 0 {
		g.startPTS = av.NoTime // which is below every time
	}
	admitted = err == nil && (!g.broken || g.KeepsDamaged())
	if g.leading || !admitted {
		g.Drop(1)
		p.Mark(av.Hidden)
	}
	return admitted, err
}

// Send decodes a packet.
func (g *Gate) Send(p *av.Packet) error {
	g.place = p.Pts()
	return g.Decoder.Send(p)
}

// Resume says that the next packet follows some that were left out on purpose.
func (g *Gate) Resume() { g.start = g.Decoder.Serial + 1 }

// Restart says that the next packet refers to none before it.
func (g *Gate) Restart() {
	g.Resume()
	g.broken, g.late, g.recovering = false, false, true
}

// ChangeCodec replaces a decoder that has been drained.
func (g *Gate) ChangeCodec(codec string) error {
	g.broken = g.broken || g.track.Live
	g.track.SetCodec(codec)
	g.counters, g.continuity = g.track.NewCounterReader(), continuity.Checker{}
	return g.Decoder.Open()
}

// IsBroken reports whether the next frames may refer to something that the decoder lacks.
func (g *Gate) IsBroken() bool { return g.broken }

// IsSteady reports whether clean frames are coming.
func (g *Gate) IsSteady() bool { return g.clock.Frames > 0 && !g.broken && !g.recovering }

// Spoils reports whether damage reaches the frame of a packet.
func (g *Gate) Spoils(serial int64) bool { return g.broken && serial >= g.from }

// KeepsDamaged reports whether damaged frames are to be delivered.
func (g *Gate) KeepsDamaged() bool { return !g.track.Live || g.keepDamaged && g.clock.Frames > 0 }

// Drop counts frames that are lost.
func (g *Gate) Drop(frames int64) {
	if frames > 0 {
		g.onDrop(frames, g.late)
	}
}

func (g *Gate) countGap(gap av.Gap) {
	g.late = false
	g.Drop(gap.Lost)
	g.late = gap.Late > 0
	g.Drop(gap.Late)
}

// CountDamage counts what is wrong with a damaged packet, and leaves the gate as it is.
func (g *Gate) CountDamage(p *av.Packet) {
	if g.track.Live {
		g.countGap(p.Gap)
		g.late = false
	} else if p.Zeroed || g.hasBegun() { // zeros are damage even before the first picture
		g.countFault(p.Damage())
	}
}

// Fault counts one, unless it precedes the first picture.
func (g *Gate) Fault(cause error) {
	if g.hasBegun() {
		g.countFault(cause)
	}
}

func (g *Gate) countFault(cause error) {
	g.Faults++
	g.FirstFault = cmp.Or(g.FirstFault, cause)
}

// hasBegun is false for what precedes a recording's first picture, which is no damage: many start between keyframes.
func (g *Gate) hasBegun() bool { return g.clock.Frames > 0 || g.track.Pictures != nil }

func (g *Gate) breakAt(serial int64) {
	if !g.broken || serial < g.from {
		g.from = serial
	}
	g.broken, g.to = true, max(serial, g.Decoder.Serial)
}

// oldestAtWork returns the serial of the first packet that the decoder may not have finished.
func (g *Gate) oldestAtWork() int64 {
	if threads, byFrame := g.Decoder.codec.Threads(); byFrame {
		return g.Decoder.Serial - int64(threads)
	}
	return g.Decoder.Serial
}

// spoil notes damage in one of the packets that the decoder is working on.
func (g *Gate) spoil(cause error) {
	if pictures := g.track.Pictures; pictures != nil {
		cause = fmt.Errorf("%s: %w", filepath.Base(pictures[g.place]), cause)
	}
	g.Fault(cause)
	if !g.leading && (g.track.Live || g.hasBegun()) {
		g.breakAt(g.oldestAtWork())
	}
}

func (g *Gate) decoderFault(cause error) error {
	if failure.Reason(cause) == failure.OverLimit && g.clock.Frames == 0 {
		return cause
	}
	if isRefusal(cause) {
		g.refusal(cause)
		return nil
	}
	g.spoil(cause)
	if g.track.Live && !g.leading {
		g.Drop(1)
	}
	return nil
}

func (g *Gate) decoderSigns(signs av.Signs) {
	switch {
	case !signs.Concealed:
	case g.beganWhole && !g.hasBegun(): // the first picture is still waiting behind its B-frames
		g.countFault(ErrConcealed)
		g.breakAt(g.oldestAtWork())
	default:
		g.spoil(ErrConcealed)
	}
}

// Judge must see each frame as it comes out. The index is for naming it.
func (g *Gate) Judge(f av.Frame, tag av.Tag, index int64) (damaged bool) {
	// FFmpeg flags as corrupt the frames of an intra refresh that is not complete. Those heal by themselves.
	unrecovered := f.IsCorrupt()
	switch {
	case tag.Corrupt || f.HasErrors() && (!unrecovered || !g.recovering):
		g.breakAt(tag.Serial)
		g.from = 0 // every frame that is still to come may refer to it
		if !tag.Corrupt || !g.hasBegun() {
			g.countFault(fmt.Errorf("frame %d has errors", index))
		}
	case !g.track.Live && f.IsKey() && tag.Serial > g.to:
		g.broken = false
	}
	damaged = unrecovered || g.Spoils(tag.Serial)
	g.recovering = g.recovering && damaged
	return damaged
}
