package pipeline

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
)

// latest holds the last picture that an output published.
type latest struct {
	mutex   sync.Mutex
	picture *picture
	seq     uint64
	copied  time.Time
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

// remember keeps a picture for viewers. One that lies in a batch is copied, and so only now and then: a camera
// that fell silent would hold the whole batch, and a slot of its shared memory.
func (o *output) remember(p *picture, seq uint64) {
	if o.batcher == nil {
		o.latest.set(p, seq)
		return
	}
	if time.Since(o.latest.copied) < time.Second {
		return
	}
	buffer, err := o.pool.Lend(p.extent())
	if err != nil {
		return // the one before stays
	}
	defer buffer.Release()
	copy(buffer.Data(), p.buffer.Data())
	o.latest.set(&picture{plan: p.plan, buffer: buffer, samples: p.samples, boxes: p.boxes}, seq)
	o.latest.copied = time.Now()
}

// hold returns the picture, if there is one, whose buffer the caller must release.
func (l *latest) hold() (*picture, uint64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.picture != nil {
		l.picture.buffer.Hold()
	}
	return l.picture, l.seq
}

// Viewer shows an output's last picture to a function: its tensor and boxes, and what black and white have become in it.
type Viewer func(use func(*tensor.Message) error) error

func (o *output) view(use func(*tensor.Message) error) error {
	p, seq := o.latest.hold()
	if detect := o.Pipeline.Detect; p == nil && detect != nil {
		return fmt.Errorf("no frame has come back from a detector on %s yet", detect.Subject)
	}
	if p == nil {
		return errors.New("no frame has come through this stream yet")
	}
	defer p.buffer.Release()
	m := &tensor.Message{Metadata: p.metadata(o.stream.run, seq, p.samples), Tensors: map[string]tensor.Tensor{}}
	if detect := o.Pipeline.Detect; detect != nil && detect.NMS != nil {
		found := detectionsOf(m.Metadata, p.boxes, detect.NMS)
		m.Tensors, m.Metadata = found.Tensors(), found.Metadata
	}
	levels := o.levels()
	m.Tensors["levels"] = tensor.Of(append(levels.Black[:], levels.White[:]...), 2, len(levels.Black))
	m.Tensors["image"] = tensor.Tensor{DType: p.plan.Output().DType, Shape: p.plan.Shape(), Data: p.buffer.Data()}
	return use(m)
}

// Snapshot returns a copy of the picture as a message.
func (view Viewer) Snapshot() (m sink.Message, err error) {
	err = view(func(shown *tensor.Message) (err error) {
		m.Metadata = shown.Metadata
		m.Body.Data, err = tensor.Encode(&m.Metadata, shown.Tensors)
		return err
	})
	return m, err
}

// Viewers returns one for each output, by its label. The empty label stands for the first output with detections, or else the first.
func (s *Stream) Viewers() map[string]Viewer {
	viewers, main := map[string]Viewer{}, s.outputs[0]
	for _, o := range s.outputs {
		if viewers[o.Label()] = o.view; main.Pipeline.Detect == nil && o.Pipeline.Detect != nil {
			main = o
		}
	}
	viewers[""] = main.view
	return viewers
}
