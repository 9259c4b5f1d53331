// Package status is what a daemon says of itself: in the HTTP API, to the page, and to the other nodes of a cluster.
package status

import "time"

// Report is the state of one daemon, or of a whole cluster.
type Report struct {
	Time    int64    `json:"time_ns"`
	Node    string   `json:"node"` // that answered
	Cluster string   `json:"cluster,omitempty"`
	Nodes   []Node   `json:"nodes"`
	Streams []Stream `json:"streams"` // by name
	Work
}

// Node is one daemon.
type Node struct {
	Name    string   `json:"name"`
	Version string   `json:"version,omitempty"`
	Device  string   `json:"device,omitempty"`
	Labels  []string `json:"labels,omitempty"`
	// Config is the same for nodes whose configs have the same streams.
	Config  string `json:"config,omitempty"`
	Streams int    `json:"streams"`
	// Problems are sentences, such as that NATS is unreachable or that the last reload failed.
	Problems []string `json:"problems,omitempty"`
	// Diagnoses has one for each of the problems, in their order.
	Diagnoses []Diagnosis `json:"diagnoses,omitempty"`
	// ConfigErrors are all the mistakes that the last reload found, each with its place.
	ConfigErrors []string `json:"config_errors,omitempty"`
}

// Add gives it a problem.
func (n *Node) Add(found Finding) {
	n.Problems, n.Diagnoses = append(n.Problems, found.Problem), append(n.Diagnoses, *found.Diagnosis)
}

// The states of a stream.
const (
	Starting     = "starting"
	Playing      = "playing"
	Reconnecting = "reconnecting"
	Ended        = "ended"
	Failed       = "failed"
	Unassigned   = "unassigned" // no node of the cluster has it
	Unknown      = "unknown"    // its node does not answer
)

// States are those that a daemon's own streams can be in.
var States = []string{Starting, Playing, Reconnecting, Ended, Failed}

// The healths of a stream, beside Ended.
const (
	Sound      = "sound"
	Connecting = "connecting" // it has no frame yet, and no problem either
	Sick       = "sick"
	Stopped    = "stopped" // it has failed, and nothing tries again
)

// LastingRecovery is how long a stream must be sound for its next problem to count as a new sickness.
const LastingRecovery = 15 * time.Second

// Diagnosis explains a problem to an operator.
type Diagnosis struct {
	Code     string `json:"code"` // names its row in docs/troubleshooting.md
	Title    string `json:"title"`
	NextStep string `json:"next_step"`
}

// Stream is one life of a stream.
type Stream struct {
	Name   string `json:"name"`
	Node   string `json:"node,omitempty"`
	Source string `json:"source,omitempty"` // without its secrets
	Run    string `json:"run,omitempty"`
	State  string `json:"state"`
	Since  int64  `json:"since_ns,omitempty"`
	Health string `json:"health"`
	// Problem is why the stream is sick, in a sentence. A sound one has none.
	Problem   string     `json:"problem,omitempty"`
	Diagnosis *Diagnosis `json:"diagnosis,omitempty"`
	// SickSince is when the first cause began. Neither another cause nor a short recovery changes it.
	SickSince    int64         `json:"sick_since_ns,omitempty"`
	LastFailure  *Failure      `json:"last_failure,omitempty"`
	Expectations []Expectation `json:"expectations,omitempty"`

	Frame   string `json:"frame,omitempty"` // its size, as 1920x1080
	Decoder string `json:"decoder,omitempty"`
	// Fallback is why FFmpeg's RTSP client plays in place of ours, while it does.
	Fallback string `json:"fallback,omitempty"`
	// FPS is the rate of the fastest output. Age is the mean time from arrival to publication, over all outputs.
	FPS        float64  `json:"fps"`
	Age        float64  `json:"age_ms"`
	LastFrame  int64    `json:"last_frame_ns,omitempty"` // when one was last published
	Received   int64    `json:"received"`
	Reconnects int64    `json:"reconnects"`
	Outputs    []Output `json:"outputs,omitempty"`
	History    History  `json:"history"`
	// Asleep means that the scene is still, and motion's idle has only keyframes decoded.
	Asleep bool `json:"asleep,omitempty"`
	// DroppedFPS is the frames lost a second, of late, by the output that loses most.
	DroppedFPS float64 `json:"dropped_fps"`

	Decoding Timing `json:"-"`
	Backlog  int    `json:"-"` // packets that wait for the decoder
}

// StoppedBecause comes before the cause in the problem of a stream that has failed.
const StoppedBecause = "it has stopped for good; the cause at the time: "

// IsOver reports whether the stream will not play again by itself.
func (s *Stream) IsOver() bool { return s.State == Ended || s.State == Failed }

// JudgeHealth returns the health that follows from its state and its problem.
func (s *Stream) JudgeHealth() string {
	switch {
	case s.State == Failed:
		return Stopped
	case s.Problem != "":
		return Sick
	case s.State == Ended:
		return Ended
	case s.State == Starting:
		return Connecting
	default:
		return Sound
	}
}

// Failure is why a source or its device stopped.
type Failure struct {
	Cause  string `json:"cause"`
	Reason string `json:"reason"` // the cause in one word
	Title  string `json:"title"`  // the reason in plain words
	Time   int64  `json:"time_ns"`
}

// Expectation is one key of a stream's expect.
type Expectation struct {
	Key       string     `json:"key"`
	Limit     string     `json:"limit"`
	LimitText string     `json:"limit_text"`         // with its unit, as in "90 s"
	Breach    string     `json:"breach,omitempty"`   // what is wrong, while it is
	Since     int64      `json:"since_ns,omitempty"` // the breach began
	Breaches  int64      `json:"breaches"`
	Diagnosis *Diagnosis `json:"diagnosis,omitempty"` // of the breach
}

// Output is one result of a stream.
type Output struct {
	// Name is empty for a stream's only pipeline, and batches.NAME for a batch that it feeds.
	Name    string `json:"name"`
	Subject string `json:"subject"`
	// Plan has a line for each pass and what follows them, once a frame has come.
	Plan       []string         `json:"plan,omitempty"`
	Published  uint64           `json:"published"`
	Dropped    map[string]int64 `json:"dropped"`
	BadReplies int64            `json:"bad_replies,omitempty"`
	// BoxesLeftOut counts them by reason, if the output tracks or crops boxes.
	BoxesLeftOut map[string]int `json:"boxes_left_out,omitempty"`
	Lines        []Line         `json:"lines,omitempty"`
	Areas        []Area         `json:"areas,omitempty"`
	CountedSince int64          `json:"counted_since_ns,omitempty"` // when its counts were 0
	// Problem is why the output is sick, in a sentence.
	Problem   string     `json:"problem,omitempty"`
	Diagnosis *Diagnosis `json:"diagnosis,omitempty"`
	// ModelError is the message of the last error that its model raised, and ModelErrorTime when it did.
	ModelError     string `json:"model_error,omitempty"`
	ModelErrorTime int64  `json:"model_error_ns,omitempty"`

	// FPS is the messages published a second, and Age their mean time since arrival, both of late.
	FPS       float64 `json:"fps"`
	Age       float64 `json:"age_ms"`
	LastFrame int64   `json:"last_frame_ns,omitempty"`
	// Stale means that its last result no longer shows the present, since the next is overdue.
	Stale bool `json:"stale"`

	IsBlocked    bool              `json:"-"` // its problem lets no frame through
	HasFailed    bool              `json:"-"` // so it takes no more frames
	IsOverrun    bool              `json:"-"` // frames have given way to newer ones of late
	ProblemSince time.Time         `json:"-"`
	Links        map[string]Timing `json:"-"`
	Ages         Ages              `json:"-"`
	Waiting      int               `json:"-"` // frames that wait for the first link
	UnderWay     int               `json:"-"`
}

// Line counts the tracks that have crossed one, by the side that they arrived at.
type Line struct {
	Name  string `json:"name"`
	Right int64  `json:"right"`
	Left  int64  `json:"left"`
}

// Area counts the tracks that have entered one, and those that are in it.
type Area struct {
	Name      string `json:"name"`
	Entries   int64  `json:"entries"`
	Occupancy int    `json:"occupancy"`
}
