package wire

import (
	"encoding/json"
	"strings"
)

const (
	// HeaderFlow marks a message of a file that waits for its readers. It is the subject for their reports.
	HeaderFlow = "Streamd-Flow"
	// HeaderStream names the stream that a call for readers is about.
	HeaderStream = "Streamd-Stream"
	// HeaderSent follows the last seq that the file has sent. It is in an answer that brings no message.
	HeaderSent = "Streamd-Sent"
	// ReadersPrefix goes before a subject to make the one on which a file calls for that subject's readers.
	ReadersPrefix = "_INBOX.readers."

	maxReport = 1024
)

// Report is a reader's word to a file. With a reply subject, it also asks for a message that the reader has missed.
type Report struct {
	Reader string `json:"reader"`
	Queue  string `json:"queue,omitempty"`
	// Next follows the seq that it has just received. Outside a queue group it has all the earlier ones too.
	Next uint64 `json:"next"`
	// Room is how many more messages it wants.
	Room  int  `json:"room"`
	Leave bool `json:"leave,omitempty"`
}

// ParseReport reports whether a text is a Report.
func ParseReport(text []byte) (report Report, ok bool) {
	ok = len(text) <= maxReport && json.Unmarshal(text, &report) == nil
	return report, ok && report.Reader != "" && report.Room >= 0
}

// IsFlowOf reports whether an address may take the reports about a subject: it lies below the same prefix's bodies.
func IsFlowOf(address, subject string) bool {
	prefix, _, found := strings.Cut(address, ".bodies.")
	isValid := len(address) <= maxSubject && plainSubject.MatchString(address)
	return found && isValid && strings.HasPrefix(subject, prefix+".")
}
