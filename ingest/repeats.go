package ingest

import (
	"hash/crc32"
	"slices"
)

// rememberedPackets covers the three segments that FFmpeg starts a live playlist with, at 60 frames a second and 20 s each.
const rememberedPackets = 3600

type fingerprint struct {
	pts int64
	sum uint32
}

// repeats keeps a live playlist from being played twice. Its server goes on listing the last segments while the camera is away.
type repeats struct {
	recent   []fingerprint
	skipping bool
}

func (r *repeats) reconnect() { r.skipping = true }

func (r *repeats) isRepeat(p *packet) bool {
	const sampledBytes = 256
	data := p.data()
	seen := fingerprint{int64(p.pts), crc32.ChecksumIEEE(data[max(len(data)-sampledBytes, 0):])}
	if r.skipping && slices.Contains(r.recent, seen) {
		r.skipping = seen != r.recent[len(r.recent)-1]
		return true
	}
	r.skipping = false
	r.recent = append(r.recent[max(len(r.recent)+1-rememberedPackets, 0):], seen)
	return false
}
