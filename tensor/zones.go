package tensor

// The values of a ZoneEvent's Event and Direction. Left is one of each.
const (
	Crossed = "crossed"
	Entered = "entered"
	Left    = "left"
	Right   = "right"
)

// ZoneEvent is what a tracked box has done at a line or an area.
type ZoneEvent struct {
	// Event is crossed for a line, and entered or left for an area.
	Event string `json:"event"`
	Zone  string `json:"zone"`
	ID    int64  `json:"id"`
	// Direction is the side of a line that was arrived at, right or left, facing from its first point to its second.
	Direction string `json:"direction,omitempty"`
	// Seconds is how long an area was stayed in. Only left has it.
	Seconds *float64 `json:"seconds,omitempty"`
}

// Outline is where a line or an area lies, in the frame's pixels.
type Outline struct {
	Zone   string       `json:"zone"`
	Points [][2]float64 `json:"points"`
	// Closed marks an area, whose last point joins its first.
	Closed bool `json:"closed,omitempty"`
}
