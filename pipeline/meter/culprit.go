package meter

import (
	"time"

	"github.com/streamd-io/streamd/internal/status"
)

// Culprit is a part of a frame's way, in which it can be lost or held up.
type Culprit int

// The culprits. Reader is NATS and the subscribers.
const (
	Source Culprit = iota
	Network
	CPU
	Model
	Reader
	Culprits // their number
	// Queue is none, since a frame waits there for some other part.
	Queue
)

// lostIn has the losses that show by themselves where they happen. Busy does not.
var lostIn = map[Reason]Culprit{
	Damaged: Network, Decoder: CPU, Failed: CPU, Detector: Model, Reply: Model, NATS: Reader,
}

// Spend adds time that is spent in a part of the way, but in no link.
func (m *Meter) Spend(in Culprit, start time.Time) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.flow.Spent[in] += time.Since(start)
}

// Time adds a frame's time in a link, which is in a part of its way. That is Queue for a link in which it only waits.
func (m *Meter) Time(link string, in Culprit, start time.Time) {
	took := time.Since(start)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	timing := m.links[link]
	m.links[link] = status.Timing{Count: timing.Count + 1, Total: timing.Total + took}
	if in != Queue {
		m.flow.Spent[in] += took
	}
}
