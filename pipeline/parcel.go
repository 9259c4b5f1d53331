package pipeline

import (
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
)

// picture is one frame's tensor.
type picture struct {
	from     *output
	plan     *plan.Plan
	buffer   *sink.Buffer
	padded   bool // the buffer has its padding from an earlier picture
	samples  []tensor.Sample
	live     bool // it may be dropped
	progress float64
	arrival  time.Time

	// A member of a batch waits to be placed, in rows of the batch or nowhere. If it gets rows, it says whether it has made them.
	queued time.Time
	placed chan struct{}
	made   chan bool

	// These come from the detector.
	boxes   []plan.Box
	outputs map[string]tensor.Tensor // if there is no nms
}

func (p *picture) extent() sink.Extent {
	return sink.ExtentOf(len(p.samples), p.plan.Output().Bytes(), p.samples)
}

// hasFailed reports whether a batch has lost an earlier frame of its file, which none may follow.
func (p *picture) hasFailed() bool { return p.from.err() != nil }

// parcel is the tensor of one message: a picture, or several that lie in a batch.
type parcel struct {
	pictures []*picture
	buffer   *sink.Buffer
	samples  []tensor.Sample // of its rows
	answered chan error      // if it has gone to a detector
}

func parcelOf(p *picture) *parcel {
	p.buffer.Hold()
	return &parcel{pictures: []*picture{p}, buffer: p.buffer, samples: p.samples}
}

func (p *parcel) image() plan.Image { return p.pictures[0].plan.Output() }

func (p *picture) metadata(run string, seq uint64, samples []tensor.Sample) tensor.Metadata {
	return tensor.Metadata{Seq: seq, Run: run, Layout: p.plan.Output().Layout(), Color: p.plan.Color, Samples: samples}
}

func (p *parcel) seal(run string, seq, lease uint64) (sink.Message, error) {
	message, err := p.buffer.Seal(p.pictures[0].metadata(run, seq, p.samples), p.image().DType, p.image().Shape(len(p.samples)))
	message.Lease = lease
	return message, err
}

func (p *parcel) time(link string, start time.Time) {
	for _, picture := range p.pictures {
		picture.from.meter.time(link, start)
	}
}

// mayDrop reports whether all its frames are live.
func (p *parcel) mayDrop() bool {
	for _, picture := range p.pictures {
		if !picture.live {
			return false
		}
	}
	return true
}

func (p *parcel) block(reason string) {
	for _, picture := range p.pictures {
		picture.from.drops.block(reason)
	}
}

func (p *parcel) drop(reason string) {
	for _, picture := range p.pictures {
		picture.from.drops.add(reason)
	}
}

// release waits for a request that is under way, since the detector may be reading the buffer.
func (p *parcel) release() {
	if p.answered != nil {
		<-p.answered
	}
	p.buffer.Release()
}
