package diagnosis

import "strings"

// phrases tell the causes by an older node's sentences. The first that fits counts, since one may quote another.
var phrases = []struct {
	words string
	code  Code
}{
	{"the config file is bad", BadConfig},
	{"only after a restart", NeedsRestart},
	{"no stream can move", NoJetStream},
	{"it is stopping", Stopping},
	{"has not joined its cluster", NotJoined},
	{"NATS is unreachable", NoNATS},

	{"they are damaged", DamagedFrames},
	{"the decoder cannot keep up", SlowDecoder},
	{"no detector answers", NoDetector},
	{"replies cannot be used", BadReply},
	{"the pipeline", PipelineError},
	{"has been black", Black},
	{"has been frozen", Frozen},
	{"frames/s, under the", LowRateSource},
	{"the next may be only", LowRateSource},
	{" old, over the", HighAgeCPU},
}

// ofSentence returns the cause of a problem from a node whose version gives no diagnosis.
func ofSentence(problem string) Code {
	for _, phrase := range phrases {
		if strings.Contains(problem, phrase.words) {
			return phrase.code
		}
	}
	return Other
}
