package status

import "github.com/streamd-io/streamd/tensor"

// Event is a change in a stream's state, in the form in which it is published.
type Event struct {
	Event  string `json:"event"`
	Stream string `json:"stream"`
	Run    string `json:"run"`
	Time   int64  `json:"time_ns"`
	// Node and Lease are set in a cluster.
	Node  string `json:"node,omitempty"`
	Lease uint64 `json:"lease,omitempty"`
	// Received counts the source's frames. Each output publishes or drops every one.
	Received int64 `json:"received"`
	Counts
	Outputs map[string]Counts `json:"outputs,omitempty"`
	Cause   string            `json:"cause,omitempty"`
	Reason  string            `json:"reason,omitempty"`  // the cause in one word
	Expect  string            `json:"expect,omitempty"`  // the key that is breached, or no longer
	Stopped string            `json:"stopped,omitempty"` // why the daemon ended the stream
	// Failures counts the attempts since a frame last got through.
	Failures int   `json:"failures,omitempty"`
	RetryIn  int64 `json:"retry_in_ms,omitempty"`
}

// Counts says what became of an output's frames, or adds that up for a stream.
type Counts struct {
	Published uint64           `json:"published"`
	Dropped   map[string]int64 `json:"dropped"`
	// BadReplies counts the answers of detectors that could not be used, those to a frame that was sent again too.
	BadReplies int64 `json:"bad_replies,omitempty"`
	// Zones is in the event that ends a run. It has a left for each track that is still in one of the output's areas.
	Zones []tensor.ZoneEvent `json:"zones,omitempty"`
}
