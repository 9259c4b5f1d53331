package ingest

import (
	"hash/crc32"
	"time"
)

const (
	// rememberedPackets covers the three segments that FFmpeg starts a live playlist with, at 60 frames a second and 20 s each.
	rememberedPackets = 3600
	maxRepeating      = 3 * time.Second // for fetching those
)

type fingerprint struct {
	pts int64
	sum uint32
}

// repeats keeps a live playlist from being played twice. Its server goes on listing the last segments while the camera is away.
type repeats struct {
	recent []fingerprint
	fresh  bool      // the connection has had no packet yet
	next   int       // where in recent the next repeat would be
	until  time.Time // after which what comes is new, however alike: a server that is restarted may play the same file again
}

func (r *repeats) reconnect() { r.fresh = true }

func (r *repeats) isRepeat(p *packet) bool {
	const sampledBytes = 256
	data := p.data()
	seen := fingerprint{int64(p.pts), crc32.ChecksumIEEE(data[max(len(data)-sampledBytes, 0):])}
	if r.fresh {
		r.fresh, r.next, r.until = false, len(r.recent), p.arrival.Add(maxRepeating)
		for i, old := range r.recent {
			if old == seen {
				r.next = i
			}
		}
	}
	if p.arrival.Before(r.until) && r.next < len(r.recent) && r.recent[r.next] == seen {
		r.next++
		return true
	}
	r.recent, r.until = append(r.recent[max(len(r.recent)+1-rememberedPackets, 0):], seen), time.Time{}
	return false
}
