package meter

import "github.com/streamd-io/streamd/tensor"

// OpenStays returns the events by which those who are in the output's areas leave them, if no further frame comes.
func (m *Meter) OpenStays() (events []tensor.ZoneEvent) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, zone := range m.zones.last {
		events = append(events, zone.Stays...)
	}
	return events
}
