package decode

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/streamd-io/streamd/ingest/av"
)

// NVDEC cannot decode a video if it refuses a picture in so many GOPs, and never takes soundRun in a row between.
const (
	maxRefusedGOPs = 3
	soundRun       = 5
)

var (
	// ErrRefused is the fault of a picture that NVDEC will not decode. A wrong frame may come out all the same.
	ErrRefused = errors.New("NVDEC refuses a picture")
	// ErrWithheld is the fault of a picture that NVDEC has taken and will not hand out. It may be of any earlier packet.
	ErrWithheld = errors.New("NVDEC refuses to hand out a picture")

	errAlwaysRefused = errors.New("it refuses this video's pictures")
)

// refusals tells damage from a video that NVDEC cannot decode at all, for which it gives the same error.
type refusals struct {
	hasDecoded bool // a frame has come out
	gops       int
	isCounted  bool // this GOP
	run        int  // packets since the last refusal
}

func (r *refusals) seePacket(isKey bool) {
	r.isCounted = r.isCounted && !isKey
	r.run++
	if r.run > soundRun {
		r.gops = 0
	}
}

// add counts one, and reports whether software should take over.
func (r *refusals) add(isLive bool) (isHopeless bool) {
	r.run = 0
	if !r.isCounted {
		r.isCounted = true
		r.gops++
	}
	// A file that has given no frame can start again with nothing lost.
	return r.gops >= maxRefusedGOPs || !isLive && !r.hasDecoded
}

func isRefusal(err error) bool { return errors.Is(err, ErrRefused) || errors.Is(err, ErrWithheld) }

// nvdecError returns a call's true error. FFmpeg only logs a copy that fails, and passes over most of H.264's errors.
func (d *Decoder) nvdecError(err error, logged av.Logged, signs av.Signs) error {
	switch {
	case signs.Failed, err == nil && logged.GPUError:
		return av.ErrExternal
	case signs.NoSurface && d.NVDEC.OnFallback != nil:
		return av.ErrNoMemory
	case signs.Withheld:
		return ErrWithheld
	case signs.NoSurface, signs.Undecoded && !d.isOfGPU(err): // trying again would cure neither
		return ErrRefused
	default:
		return err
	}
}

func (d *Decoder) isOfGPU(err error) bool {
	return d.codec.OnGPU() && (errors.Is(err, av.ErrExternal) || errors.Is(err, av.ErrNoMemory))
}

// gpuFailure returns nil for a fault that is the video's.
func (d *Decoder) gpuFailure(err error, logged av.Logged) error {
	var cause error
	switch {
	case d.isOfGPU(err):
		cause = errors.New(cmp.Or(logged.FirstError, err.Error()))
	case isRefusal(err) && d.NVDEC.OnFallback != nil && d.NVDEC.refusals.add(d.Track.Live):
		cause = errAlwaysRefused
	default:
		return nil
	}
	_ = d.NVDEC.giveUp(cause) // the next run is in software if that is allowed, and tries again if not
	return fmt.Errorf("%w: %w", ErrNVDEC, cause)
}

// refusal is damage even before the first picture, since the surface still shows an earlier one.
func (g *Gate) refusal(cause error) {
	isWithheld := errors.Is(cause, ErrWithheld)
	if g.leading && !isWithheld {
		return
	}
	g.countFault(cause)
	g.breakAt(g.oldestAtWork())
	if isWithheld {
		g.from = 0 // every frame that is still to come may refer to it
	}
	if isWithheld && g.track.Live {
		g.Drop(1)
	}
}
