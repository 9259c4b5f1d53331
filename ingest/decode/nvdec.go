package decode

import (
	"errors"

	"github.com/streamd-io/streamd/ingest/failure"
)

// ErrNVDEC is the cause when decoding on the GPU fails. Running the source again may cure it.
var ErrNVDEC = errors.New("NVDEC fails")

// NVDEC asks for frames that are decoded on a GPU and stay there. Once the sources that share it have
// fallen back to software, they keep to that.
type NVDEC struct {
	// GPU is the number of the device, whose primary context the frames belong to.
	GPU int
	// OnFallback hears, once, why decoding goes on in software. Without it, that is an error.
	OnFallback func(cause error)

	givenUp bool
}

// giveUp returns an error if software may not take over.
func (n *NVDEC) giveUp(cause error) error {
	if n.OnFallback == nil {
		return failure.NewInherent("NVDEC cannot decode it: %w; set decoder to auto or cpu", cause)
	}
	if !n.givenUp {
		n.givenUp = true
		n.OnFallback(cause)
	}
	return nil
}
