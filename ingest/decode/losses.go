package decode

import (
	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/continuity"
	"github.com/streamd-io/streamd/ingest/nal"
)

// FindLoss marks a gap before a camera's packet if the numbers of its picture show one, as they do when a relay leaves
// frames out and numbers its packets on. It must see each packet as it comes, whether that is decoded or not.
func (g *Gate) FindLoss(p *av.Packet) {
	if !g.track.Live {
		return
	}
	if p.IsDamaged() {
		g.continuity.Break()
	}
	counters, found := p.Counters(g.counters)
	if !found {
		return
	}
	picture := continuity.Picture{Counters: counters, Late: p.Gap.Unexplained > 0}
	if p.Pts() != av.NoTime && !g.track.Clockless {
		g.shownAt = g.track.Time(p.Pts())
	}
	picture.Time = g.shownAt
	if g.continuity.Lacks(picture) {
		p.Gap.Broken, p.Gap.Lost = true, p.Gap.Unexplained
	}
}

// isIDR reports whether no frame after a keyframe can refer to one before it, whatever their times say.
func (g *Gate) isIDR(p *av.Packet) bool {
	counters, found := p.Counters(g.track.NewCounterReader()) // the gate's own may have read further
	return found && counters.Restarts && nal.HasUnits(p.Codec)
}
