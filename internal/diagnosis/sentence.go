package diagnosis

import "strings"

// phrases tell the causes by their sentences. The first that fits counts, since a sentence may quote another.
var phrases = []struct {
	words string
	code  Code
}{
	{"the config file is bad", BadConfig},
	{"only after a restart", NeedsRestart},
	{"the store cannot be written", NoStore},
	{"no stream can move", NoJetStream},
	{"hears only through JetStream", UnheardNode},
	{"it is stopping", Stopping},
	{"has not joined its cluster", NotJoined},
	{"NATS is unreachable", NoNATS},
	{"permissions forbid", NATSPermission},
	{"the NATS server holds up", NATSHeldUp},
	{"own connection to NATS cannot be made", NATSConnections},
	{"the node does not answer", SilentNode},
	{"its answer cannot be read", SilentNode},

	{"they are damaged", DamagedFrames},
	{"the decoder cannot keep up", SlowDecoder},
	{"no detector answers", NoDetector},
	{"replies cannot be used", BadReply},
	{"the pipeline", PipelineError},
	{"tensors go by fetch", NoSharedMemory},
	{"has been black", Black},
	{"has been frozen", Frozen},
	{"frames/s, under the", LowRateSource},
	{"the next may be only", LowRateSource},
	{" old, over the", HighAgeCPU},
}

// OfSentence returns the cause of a problem of which only the words are known: a node's, or that of a stream on a
// node whose version gives no diagnosis.
func OfSentence(problem string) Code {
	for _, phrase := range phrases {
		if strings.Contains(problem, phrase.words) {
			return phrase.code
		}
	}
	return Other
}
