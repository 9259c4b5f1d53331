package meter

import (
	"time"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// zoneCounts is what has happened at an output's lines and areas.
type zoneCounts struct {
	events map[zoneEvent]int64
	last   []stages.Zone
	seen   time.Time // when the last frame reached them
}

type zoneEvent struct{ zone, event, direction string }

// CountZones notes what a frame has shown at its output's lines and areas, whether or not it was published.
func (m *Meter) CountZones(zones []stages.Zone, events []tensor.ZoneEvent) {
	if zones == nil { // it has not come so far
		return
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.zones.last, m.zones.seen = zones, time.Now()
	for _, each := range events {
		m.zones.events[zoneEvent{each.Zone, each.Event, each.Direction}]++
	}
}

// Zones returns the counts of the given lines and areas. An area counts as empty unless the stream is playing,
// a frame has reached it since that began, and frames still do.
func (m *Meter) Zones(outlines []tensor.Outline, stream *status.Stream) (lines []status.Line, areas []status.Area) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	z := &m.zones
	isBlind := m.isBlocked(time.Now()) && time.Since(z.seen) >= BlockageGrace
	isCurrent := z.last != nil && stream.State == status.Playing && z.seen.UnixNano() >= stream.Since && !isBlind
	for i, outline := range outlines {
		name := outline.Zone
		if !outline.Closed {
			lines = append(lines, status.Line{
				Name:  name,
				Right: z.events[zoneEvent{name, tensor.Crossed, tensor.Right}],
				Left:  z.events[zoneEvent{name, tensor.Crossed, tensor.Left}],
			})
			continue
		}
		area := status.Area{Name: name, Entries: z.events[zoneEvent{name, tensor.Entered, ""}]}
		if isCurrent {
			area.Occupancy = z.last[i].Inside
		}
		areas = append(areas, area)
	}
	return lines, areas
}
