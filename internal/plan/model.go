package plan

import "time"

// Model says where a model is, and how to use it.
type Model struct {
	// Subject is where its workers listen. A model that runs in the daemon has none.
	Subject  string
	Timeout  time.Duration
	InFlight int
}
