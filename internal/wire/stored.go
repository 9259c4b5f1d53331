package wire

import (
	"fmt"
	"strings"
)

const (
	// StoreFormat is the version of all that docs/store.md says about the store's streams.
	StoreFormat = 1
	// HeaderParts marks a stored message whose body is a JSON list of the positions of its parts.
	HeaderParts = "Streamd-Parts"

	storeDescription = "streamd store, format %d"
)

// StoreNames has the streams and subjects of the store for a prefix. They lie beside the prefix and not below it, so
// that a subscriber to all of its subjects gets no result twice.
type StoreNames string

func (n StoreNames) stream(kind string) string {
	return strings.ReplaceAll(string(n), ".", "~") + "-" + kind // a stream's name can have no dot, nor a prefix a ~
}

// ResultsStream keeps detections and events, and the parts of large ones.
func (n StoreNames) ResultsStream() string { return n.stream("results") }

// MarksStream keeps the last Mark of each of its subjects.
func (n StoreNames) MarksStream() string { return n.stream("marks") }

// Root is the start of every subject.
func (n StoreNames) Root() string { return string(n) + "-store" }

// Result is where a subject with no prefix, such as detections.gate, is kept.
func (n StoreNames) Result(subject string) string { return n.Root() + ".results." + subject }

// Parts is where the parts of large results are kept.
func (n StoreNames) Parts() string { return n.Root() + ".parts" }

// Finished has the Mark of the last message of a subject that a durable has finished.
func (n StoreNames) Finished(durable, subject string) string {
	return n.Root() + ".finished." + durable + "." + subject
}

// Ended has the Mark of a subject's last message in the last run that has ended.
func (n StoreNames) Ended(subject string) string { return n.Root() + ".ended." + subject }

// Probe takes the writes that only show whether writing works.
func (n StoreNames) Probe() string { return n.Root() + ".probe" }

// Daemons answer here with the problem of their store, or with nothing.
func (n StoreNames) Daemons() string { return n.Root() + ".daemons" }

// Starting is where a daemon answers until a stream that it starts with has an event in the store.
func (n StoreNames) Starting(stream string) string { return n.Root() + ".starting." + stream }

// AnyStarting is where a daemon answers for as long as it does so for any stream.
func (n StoreNames) AnyStarting() string { return n.Root() + ".starting" }

// Readers answer here with their position, unless they are waiting for a new message.
func (n StoreNames) Readers() string { return n.Root() + ".readers" }

// Reader is where the process that uses a durable's name says who it is.
func (n StoreNames) Reader(durable string) string { return n.Readers() + "." + durable }

// Mark stands for a stored message, and outlives it.
type Mark struct {
	Position uint64 `json:"position"` // in the stream of results
	Run      string `json:"run,omitempty"`
	Seq      uint64 `json:"seq,omitempty"`
	Lease    uint64 `json:"lease,omitempty"`

	// These are a durable's.
	Time     int64    `json:"time_ns,omitempty"` // when it was stored
	Reader   string   `json:"reader,omitempty"`
	Subjects []string `json:"subjects,omitempty"`
}

// StoreDescription is the description of the store's streams.
func StoreDescription() string { return fmt.Sprintf(storeDescription, StoreFormat) }

// CheckStoreFormat returns why a stream with a description cannot be used.
func CheckStoreFormat(stream, description string) error {
	var format int
	if _, err := fmt.Sscanf(description, storeDescription, &format); err != nil {
		return fmt.Errorf("the JetStream stream %s is not streamd's; rename it, or choose another nats.prefix", stream)
	}
	if format > StoreFormat {
		return fmt.Errorf("the store has format %d, and this program knows only %d; upgrade it", format, StoreFormat)
	}
	return nil
}
