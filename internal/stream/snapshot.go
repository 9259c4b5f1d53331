package stream

import (
	"errors"
	"fmt"
	"sync"

	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
)

// latest holds the last picture that an output published.
type latest struct {
	mutex   sync.Mutex
	picture *picture
	seq     uint64
}

// set takes nil once there will be no more.
func (l *latest) set(p *picture, seq uint64) {
	if p != nil {
		p.buffer.Hold()
	}
	l.mutex.Lock()
	p, l.picture, l.seq = l.picture, p, seq
	l.mutex.Unlock()
	if p != nil {
		p.buffer.Release()
	}
}

// snapshot returns that picture's tensor with its boxes, and what black and white have become in it.
func (o *output) snapshot() (m sink.Message, err error) {
	o.latest.mutex.Lock()
	defer o.latest.mutex.Unlock()
	p := o.latest.picture
	if detect := o.Pipeline.Detect; p == nil && detect != nil {
		return m, fmt.Errorf("no frame has come back from a detector on %s yet", detect.Subject)
	}
	if p == nil {
		return m, errors.New("no frame has come through this stream yet")
	}
	m.Metadata = p.metadata(o.stream.run, o.latest.seq, p.samples)
	tensors := map[string]tensor.Tensor{}
	if detect := o.Pipeline.Detect; detect != nil && detect.NMS != nil {
		found := detectionsOf(m.Metadata, p.boxes, detect.NMS)
		tensors, m.Metadata = found.Tensors(), found.Metadata
	}
	black, white := o.Pipeline.Levels()
	tensors["levels"] = tensor.Of(append(black[:], white[:]...), 2, len(black))
	tensors["image"] = tensor.Tensor{DType: p.plan.Output().DType, Shape: p.plan.Shape(), Data: p.buffer.Data()}
	m.Body.Data, err = tensor.Encode(&m.Metadata, tensors)
	return m, err
}

// Snapshots returns what answers for each topic of the stream. Its bare name stands for its first output with
// detections, or else its first.
func (s *Stream) Snapshots() map[string]func() (sink.Message, error) {
	answers, main := map[string]func() (sink.Message, error){}, s.outputs[0]
	for _, o := range s.outputs {
		if answers[s.config.Topic(o.Output)] = o.snapshot; main.Pipeline.Detect == nil && o.Pipeline.Detect != nil {
			main = o
		}
	}
	answers[s.config.Name] = main.snapshot
	return answers
}
