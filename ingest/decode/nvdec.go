package decode

import (
	"errors"
	"sync"
	"time"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/failure"
)

// keepIdle is how long the GPU's memory is kept while nothing is decoded.
const keepIdle = time.Minute

// ErrNVDEC is the cause when decoding on the GPU fails. Running the source again may cure it.
var ErrNVDEC = errors.New("NVDEC fails")

// NVDEC asks for frames that are decoded on a GPU and stay there. The sources that share it, on one goroutine, take
// over each other's hardware decoders, and once they have fallen back to software they keep to that.
// Its holder must close it.
type NVDEC struct {
	// GPU is the number of the device, whose primary context the frames belong to.
	GPU int
	// OnFallback hears, once, why decoding goes on in software. Without it, that is an error.
	OnFallback func(cause error)

	givenUp  bool
	refusals refusals

	mutex    sync.Mutex // against the timer
	kept     *av.GPU
	decoders int // that are open
	idle     *time.Timer
}

// open returns a decoder that must be given to free.
func (n *NVDEC) open(t *av.Track, log av.LogCapture) (codec *av.Decoder, err error) {
	if err := t.CheckCUDACodec(); err != nil {
		return nil, err
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.kept == nil {
		n.kept, err = av.OpenGPU(n.GPU, log)
		if err != nil {
			return nil, err
		}
		n.idle = time.AfterFunc(keepIdle, n.Close)
	}
	codec, err = av.NewCUDADecoder(t, n.kept)
	if err == nil {
		n.decoders++
	}
	return codec, err
}

func (n *NVDEC) free(codec *av.Decoder) {
	codec.Free()
	n.mutex.Lock()
	n.decoders--
	n.idle.Reset(keepIdle)
	n.mutex.Unlock()
	if n.givenUp {
		n.Close()
	}
}

// Close frees what is kept on the GPU, unless a decoder is open. It does nothing to a nil NVDEC.
func (n *NVDEC) Close() {
	if n == nil {
		return
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.kept != nil && n.decoders == 0 {
		n.idle.Stop()
		n.kept.Free()
		n.kept = nil
	}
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
