// Package wire carries message bodies of any size over NATS: inline, fetched in pieces, in shared memory or on a GPU.
// The daemon and the Go client share it, so it needs no cgo.
package wire

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/shm"
)

// The headers of a message.
const (
	HeaderBody     = "Streamd-Body"
	HeaderEncoding = "Streamd-Encoding"
	HeaderError    = "Streamd-Error"
	HeaderRun      = "Streamd-Run"
	HeaderSeq      = "Streamd-Seq"
	HeaderArrival  = "Streamd-Arrival"
	HeaderLease    = "Streamd-Lease"   // grows with each change of a stream's owner
	HeaderTimeout  = "Streamd-Timeout" // milliseconds for which a request's sender waits
)

// The values of HeaderBody.
const (
	Fetched  = "fetch"
	Shared   = "shm"
	OnDevice = "cuda"
)

const (
	// MaxBody is a tensor and a header, each of the greatest size.
	MaxBody      = 1<<30 + 16<<20
	maxReference = 8192
	maxOffset    = 1 << 50
)

// ErrExpired means that a body is gone, which a consumer sees as a gap.
var ErrExpired = shm.ErrExpired

// Reference stands for a body that is not in its message.
type Reference struct {
	Length int    `json:"length"`
	Fetch  string `json:"fetch"`
	shm.Place
}

func (r Reference) hasValidPlace() bool {
	return r.Path != "" && r.Offset >= shm.GenerationBytes && r.Offset <= maxOffset && r.Generation != 0
}

func parseReference(kind string, text []byte, limit int) (ref Reference, err error) {
	if kind != Fetched && !HasSlot(kind) {
		return ref, fmt.Errorf("the body travels by %.40q, which this program cannot read; update it", kind)
	}
	if len(text) > maxReference {
		return ref, fmt.Errorf("a reference has at most %d bytes, and this one %d", maxReference, len(text))
	}
	switch err := json.Unmarshal(text, &ref); {
	case err != nil:
		return ref, fmt.Errorf("the reference is malformed: %w", err)
	case ref.Length < 1 || ref.Length > limit:
		return ref, fmt.Errorf("the reference claims a body of %d bytes, and the limit is %d", ref.Length, limit)
	case !isBody(ref.Fetch) && !IsInbox(ref.Fetch):
		return ref, errors.New("the reference names no valid subject to fetch from")
	case kind == Shared && !ref.hasValidPlace():
		return ref, errors.New("the reference names no valid place in shared memory")
	case kind != Shared: // Go has no use for a GPU's memory, and fetches that too
		ref.Place = shm.Place{}
	}
	return ref, nil
}

// Refuse answers a request with an error.
func Refuse(request *nats.Msg, cause error) error {
	if !WantsReply(request) {
		return nats.ErrMsgNoReply
	}
	return request.RespondMsg(&nats.Msg{Header: nats.Header{HeaderError: {fmt.Sprintf("%.1000s", cause)}}})
}

// Refusal returns the error that a reply holds, if it does.
func Refusal(reply *nats.Msg) error {
	if text := reply.Header.Get(HeaderError); text != "" {
		return fmt.Errorf("%.1000s", text)
	}
	return nil
}
