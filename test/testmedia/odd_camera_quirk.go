package testmedia

import (
	"slices"

	"github.com/pion/rtcp"
	"github.com/pion/rtp"
)

// Quirk is one way in which an OddCamera differs from a plain one. Every hook is optional, and the hooks of several
// quirks run in the order of the quirks. The hooks of one Visit never run at once.
type Quirk struct {
	Name string

	// These say which combinations make sense.
	Codecs    []string // those that it is for; all if empty
	Transport string   // TCP or UDP, if it shows only there
	Group     string   // two quirks of one group do not go together

	// Setup may change the camera before it starts.
	Setup func(c *OddCamera)
	// Login replaces the check of each request. It returns no challenges to let the request through.
	Login func(v *Visit, r *Request) (challenges []string, wrong bool)
	// Request may change a request that has been let through, before the camera acts on it.
	Request func(v *Visit, r *Request)
	// SDP changes the description, whose lines end in CRLF.
	SDP func(v *Visit, sdp string) string
	// Answer changes each answer. SETUP and PLAY take effect only if the status is then 2xx.
	Answer func(v *Visit, r *Request, a *Answer)
	// Units changes a frame's NAL units, which have no start codes. A JPEG is one unit.
	Units func(v *Visit, n int, units [][]byte) [][]byte
	// Packets changes a frame's packets before they get their sequence numbers.
	Packets func(v *Visit, n int, packets []*rtp.Packet) []*rtp.Packet
	// Numbered changes them afterwards, so it can repeat, reorder or renumber them.
	Numbered func(v *Visit, n int, packets []*rtp.Packet) []*rtp.Packet
	// Reports changes the compound RTCP packet sent before frame n. It is a sender report at every tenth frame if the
	// camera has a Clock, and otherwise empty.
	Reports func(v *Visit, n int, reports []rtcp.Packet) []rtcp.Packet
	// Wire changes each message: an answer, or a packet, with its four bytes of framing over TCP. Nil is not sent.
	Wire func(v *Visit, kind Message, data []byte) []byte
}

// Message is a kind of thing that a camera sends.
type Message int

// The kinds of message.
const (
	AnswerMessage Message = iota
	RTPMessage
	RTCPMessage
)

// Suits says whether the quirk is for a codec.
func (q Quirk) Suits(codec string) bool {
	return len(q.Codecs) == 0 || slices.Contains(q.Codecs, codec)
}
