package meter

import "github.com/streamd-io/streamd/internal/diagnosis"

// Reason is why a frame was dropped. As an error it ends a frame's way, and is no failure.
type Reason string

func (r Reason) Error() string { return "dropped as " + string(r) }

// The reasons that the config or the command line asks for.
const (
	FPS       Reason = "fps"
	Keyframes Reason = "keyframes_only"
	Motion    Reason = "motion"
	Clip      Reason = "clip"  // it is not the last of a clip, which stands for them all
	Limit     Reason = "limit" // an export has all the messages that it wants
)

// The reasons that are losses.
const (
	Busy     Reason = "busy" // a newer frame came before work on it could start
	Damaged  Reason = "damaged"
	Decoder  Reason = "decoder"
	NATS     Reason = "nats"
	Detector Reason = "detector"
	Reply    Reason = "reply"
	Failed   Reason = "failed"
)

// obstacles explain the losses that can last. Frames give way as Busy only because of what holds others up.
var obstacles = map[Reason]Explanation{
	Damaged:  {diagnosis.DamagedFrames, "they are damaged, or wait for a keyframe"},
	Decoder:  {diagnosis.SlowDecoder, "the decoder cannot keep up"},
	NATS:     {diagnosis.NoNATS, "NATS is unreachable"},
	Detector: {diagnosis.NoDetector, "no detector answers"},
	Reply:    {diagnosis.BadReply, "the model's replies cannot be used"},
	Failed:   {diagnosis.PipelineError, "the pipeline fails on them"},
}

func (r Reason) canLast() bool { return obstacles[r].Code != "" }

func (r Reason) isLoss() bool { return r == Busy || r.canLast() }

// isInOutput reports whether the obstacle is one that a frame meets after it has been decoded.
func (r Reason) isInOutput() bool { return r.canLast() && r != Damaged && r != Decoder }
