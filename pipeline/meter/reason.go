package meter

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
var obstacles = map[Reason]string{
	Damaged:  "they are damaged, or wait for a keyframe",
	Decoder:  "the decoder cannot keep up",
	NATS:     "NATS is unreachable",
	Detector: "no detector answers",
	Reply:    "the detector's replies cannot be used",
	Failed:   "the pipeline fails on them; see the log",
}

func (r Reason) isLoss() bool { return r == Busy || obstacles[r] != "" }

// isInOutput reports whether the obstacle is one that a frame meets after it has been decoded.
func (r Reason) isInOutput() bool { return obstacles[r] != "" && r != Damaged && r != Decoder }
