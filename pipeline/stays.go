package pipeline

import "github.com/streamd-io/streamd/internal/status"

// maxStays keeps an event within the max_payload of a stock server, however long the areas' names are.
const maxStays = 1000

// closeStays lets those who are in an area leave it with the end of the run, since no frame's message can say so.
func (s *Stream) closeStays(ended *status.Event) {
	room := maxStays
	for _, o := range s.outputs {
		stays := o.Meter.OpenStays()
		if len(stays) > room {
			o.Log().Warn("the run's last event has no room for all who leave an area", "left_out", len(stays)-room)
			stays = stays[:room]
		}
		room -= len(stays)
		if counts, isNamed := ended.Outputs[o.Label()]; isNamed {
			counts.Zones = stays
			ended.Outputs[o.Label()] = counts
		} else {
			ended.Zones = append(ended.Zones, stays...)
		}
	}
}
