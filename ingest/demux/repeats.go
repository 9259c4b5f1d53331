package demux

import (
	"hash/crc32"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
)

const (
	// rememberedPackets covers the three segments that a live playlist starts with, at 60 frames a second and 20 s each.
	rememberedPackets = 3600
	maxRepeating      = 3 * time.Second // for fetching those
)

type fingerprint struct {
	pts int64
	sum uint32
}

// RepeatFilter keeps a live playlist from being played twice. Its server goes on listing the last segments while
// the camera is away.
type RepeatFilter struct {
	recent []fingerprint
	fresh  bool      // the connection has had no packet yet
	next   int       // where in recent the next repeat would be
	until  time.Time // after which what comes is new, however alike: a restarted server may play the same file again
}

// Reconnect makes the next packets suspect.
func (r *RepeatFilter) Reconnect() { r.fresh = true }

// IsRepeat must be asked about each packet.
func (r *RepeatFilter) IsRepeat(p *av.Packet) bool {
	const sampledBytes = 256
	seen := fingerprint{p.Pts(), crc32.ChecksumIEEE(p.Data()[max(p.Size()-sampledBytes, 0):])}
	if r.fresh {
		*r = RepeatFilter{recent: r.recent, next: len(r.recent), until: p.Arrival.Add(maxRepeating)}
		for i, old := range r.recent {
			if old == seen {
				r.next = i
			}
		}
	}
	if p.Arrival.Before(r.until) && r.next < len(r.recent) && r.recent[r.next] == seen {
		r.next++
		return true
	}
	r.recent = append(r.recent[max(len(r.recent)+1-rememberedPackets, 0):], seen)
	r.until = time.Time{}
	return false
}
