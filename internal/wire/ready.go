package wire

import (
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
)

const (
	headerRoom = "Streamd-Room"
	headerHeld = "Streamd-Held"
	headerMaps = "Streamd-Maps"
	// HeaderRing has the path of the ring that a request lies in, if its worker may choose to read it there.
	HeaderRing = "Streamd-Ring"
	// MaxRoom is the most requests that a worker may ask for at once.
	MaxRoom = 16
)

// CallSubject is where a daemon with a frame to send calls for the workers of a model.
func CallSubject(model string) string { return "_INBOX.workers." + model }

// ReadySubject is where a daemon hears from workers, given the reply subject of any of its calls or requests.
func ReadySubject(reply string) string { return reply[:strings.LastIndexByte(reply, '.')+1] + "ready" }

// Ready is a worker's word to one daemon that it is about to be free.
type Ready struct {
	Worker string // the subject on which it alone listens
	Room   int    // how many more requests it wants
	Held   int    // how many of that daemon's it has, so that the daemon can tell which are still on their way
	Maps   bool   // it has mapped the last ring that this daemon named
}

// Msg returns it as a message to a daemon's ReadySubject.
func (r Ready) Msg(subject string) *nats.Msg {
	header := nats.Header{headerRoom: {strconv.Itoa(r.Room)}, headerHeld: {strconv.Itoa(r.Held)}}
	if r.Maps {
		header.Set(headerMaps, "1")
	}
	return &nats.Msg{Subject: subject, Reply: r.Worker, Header: header}
}

// ParseReady reports whether a message is a Ready. Only an inbox may get tensors this way.
func ParseReady(message *nats.Msg) (Ready, bool) {
	room, roomErr := strconv.ParseUint(message.Header.Get(headerRoom), 10, 31)
	held, heldErr := strconv.ParseUint(message.Header.Get(headerHeld), 10, 31)
	ready := Ready{message.Reply, min(int(room), MaxRoom), int(held), message.Header.Get(headerMaps) == "1"}
	return ready, roomErr == nil && heldErr == nil && IsInbox(message.Reply)
}
