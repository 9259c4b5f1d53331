package ingest

import (
	"errors"
	"hash/crc32"
	"slices"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/demux"
	"github.com/streamd-io/streamd/ingest/nal"
)

const (
	// keyframeSpacing is in packets. Where every frame is a keyframe, it spares most of them a checksum.
	keyframeSpacing = 20
	// maxUndecoded keyframes are remembered while they are held back, or in the decoder.
	maxUndecoded = 64
)

var errKeyframeMissed = errors.New("the jump has missed its keyframe")

// Keyframe is a frame of a file from which playing gives the same frames as from its start.
// It is part of a stored format.
type Keyframe struct {
	Index  int64         `json:"index"`
	Played time.Duration `json:"played_ns"`
	// These find its packet again, since a jump may land anywhere.
	Ticks int64  `json:"ticks"`
	Sum   uint32 `json:"sum"`
	// Persisting is what the packets before it have said of the orientation.
	Persisting av.Persisting `json:"persisting,omitzero"`
}

// jumper is an input that can go to about the packet with a time.
type jumper interface {
	Jump(ticks, position int64) error
}

// keyframeFinder picks a file's keyframes as it plays. A nil one finds none.
type keyframeFinder struct {
	track     *av.Track
	codec     string
	units     *nal.Reader
	packets   int
	nextAt    int  // the count of packets from which the next is taken
	isInBand  bool // the first packet has parameter sets, which the header may lack
	isSpoilt  bool // the frames from here on depend on more than their keyframe
	undecoded []Keyframe
	lastTicks int64 // of the last frame
}

// newKeyframeFinder returns nil for an input whose packets may have other times after a jump, or other pixels.
func newKeyframeFinder(in demux.Input, t *av.Track) *keyframeFinder {
	file, isContainer := in.(*demux.Demuxer)
	canJump := t.Pictures != nil || isContainer && file.HasTrueTimes() && t.Stored && !t.Playlist
	if !canJump || t.Live || t.Clockless || !t.IntraOnly && !slices.Contains(av.ExactCodecs, t.Codec) {
		return nil
	}
	return &keyframeFinder{track: t, codec: t.Codec, units: t.NewReader(), lastTicks: av.NoTime}
}

func (k *keyframeFinder) seePacket(p *av.Packet) {
	if k == nil || k.isSpoilt {
		return
	}
	role, isFirst := p.Role(k.units), k.packets == 0
	k.packets++
	k.isInBand = k.isInBand || isFirst && role.Informs
	k.isSpoilt = role.Informs && !isFirst || p.ChangesDecoder() || p.Codec != k.codec || p.Pts() == av.NoTime
	if k.isSpoilt || k.packets < k.nextAt || !p.Is(av.Key) || !role.Resets {
		return
	}
	if !k.isInBand || p.Role(k.track.NewReader()).Informs {
		k.nextAt = k.packets + keyframeSpacing
		k.undecoded = k.undecoded[max(len(k.undecoded)-maxUndecoded, 0):]
		found := Keyframe{Ticks: p.Pts(), Sum: crc32.ChecksumIEEE(p.Data()), Persisting: k.track.Persisting}
		k.undecoded = append(k.undecoded, found)
	}
}

// seeTime must hear of every frame. Once times repeat, as in files that were joined, none names a packet.
func (k *keyframeFinder) seeTime(ticks int64) {
	if k == nil {
		return
	}
	if ticks <= k.lastTicks {
		k.isSpoilt, k.undecoded = true, nil
	}
	k.lastTicks = ticks
}

// find returns the keyframe that the last frame is, without its index and time played. It takes the decoder's word
// for that, since some files flag every packet as one.
func (k *keyframeFinder) find(decoded av.Frame) (found Keyframe, ok bool) {
	if k == nil || !decoded.IsKey() {
		return Keyframe{}, false
	}
	i := slices.IndexFunc(k.undecoded, func(each Keyframe) bool { return each.Ticks == k.lastTicks })
	if i < 0 {
		return Keyframe{}, false
	}
	found, k.undecoded = k.undecoded[i], k.undecoded[i+1:]
	return found, true
}

// jump makes a keyframe the first frame, and returns its packet. If it fails, the input is of no more use.
func (p *playback) jump(to Keyframe) (*av.Packet, error) {
	in, canJump := p.input.(jumper)
	if !canJump || p.keyframes == nil {
		return nil, errKeyframeMissed
	}
	var err error
	p.watchdog.guard(func() { err = in.Jump(to.Ticks, -1) })
	for isPast := false; err == nil && !isPast && p.ctx.Err() == nil; {
		var packet *av.Packet
		p.watchdog.guard(func() { packet, err = p.input.Read() })
		if err != nil {
			break
		}
		if packet.Pts() == to.Ticks && crc32.ChecksumIEEE(packet.Data()) == to.Sum && !packet.IsDamaged() {
			p.source.index, p.source.clock.Elapsed, p.framesBefore = to.Index, to.Played, to.Index
			p.track.Persisting = to.Persisting
			return packet, nil
		}
		isPast = packet.Is(av.Key) && packet.Pts() >= to.Ticks
		packet.Free()
	}
	return nil, errKeyframeMissed
}
