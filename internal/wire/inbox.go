package wire

import (
	"log/slog"
	"regexp"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"
)

// maxSubject keeps a peer from making a line so long that the server would end the connection.
const maxSubject = 512

var (
	plainSubject = regexp.MustCompile(`^[^\s.*>$][^\s.*>]*(\.[^\s.*>]+)*$`)
	// The server's own replies, between accounts, start with _R_.
	usualInbox = regexp.MustCompile(`^(_INBOX[^.]*|_R_)\.`)
	// With an inbox_prefix, only the random word that every client library adds marks an inbox.
	prefixedInbox = regexp.MustCompile(`\.[0-9A-Za-z]{22}(\.[\w-]+)?$`)
	ourSubject    = regexp.MustCompile(`\.(frames|batches|detections|events|datasets|snapshot|bodies|cluster|store)\.`)
	ourCall       = regexp.MustCompile(`^_INBOX\.(workers|readers)\.`)
	bodySubject   = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*\.bodies\.[A-Z2-7]{26,}\.\d+$`)

	strayReplies = rate.Sometimes{Interval: time.Minute}
)

// IsInbox reports whether a subject is one that a client makes up to get replies on. Nothing is published on another
// that a peer names, or else the peer could use our permissions to reach whoever listens there.
func IsInbox(subject string) bool {
	switch {
	case len(subject) > maxSubject || !plainSubject.MatchString(subject):
		return false
	case usualInbox.MatchString(subject):
		return !ourCall.MatchString(subject)
	default:
		return prefixedInbox.MatchString(subject) && !ourSubject.MatchString(subject)
	}
}

func isBody(subject string) bool {
	return len(subject) <= maxSubject && bodySubject.MatchString(subject)
}

// WantsReply reports whether a message has a reply subject that may be used.
func WantsReply(request *nats.Msg) bool {
	isInbox := IsInbox(request.Reply)
	if !isInbox && request.Reply != "" {
		strayReplies.Do(func() {
			slog.Warn("a request is not answered, since its reply subject is no inbox",
				"subject", request.Subject, "reply", request.Reply[:min(len(request.Reply), 100)])
		})
	}
	return isInbox
}
