package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

const (
	askAgainAfter = 100 * time.Millisecond
	// maxBadReplies to one frame of a file end it. Asking again may reach a detector that works.
	maxBadReplies = 10
	// lastChance is how long a daemon that is stopping still waits for replies, all together.
	lastChance = time.Second
)

// filePatience is how long a file's frame is sent again while nothing on its subject is answered. Tests shorten it.
var filePatience = time.Minute

// badReply is an answer that cannot be used.
type badReply struct{ error }

// consult fills in the findings for a parcel's pictures. It tries again until ctx ends, and waits for a reply until asking does.
func (o *outlet) consult(ctx, asking context.Context, p *parcel, request sink.Message) error {
	defer p.time(linkDetect, time.Now())
	start, answers, bad := time.Now(), o.answers.Load(), 0
	for tries := 1; ; tries++ {
		err := o.askOnce(asking, p, request)
		if err == nil {
			o.answers.Add(1)
		}
		if tries > 1 {
			o.staleBefore.Store(time.Now().Add(-o.detect.Timeout).UnixNano())
		}
		if now := o.answers.Load(); now != answers {
			start, answers = time.Now(), now // the detectors work, and are busy with other frames
		}
		isBad := errors.As(err, &badReply{})
		switch {
		case err == nil || errors.As(err, &deviceError{}):
			return err
		case errors.Is(err, sink.ErrUnavailable):
			start = time.Now() // a file waits for NATS however long it takes
		case isBad:
			bad++
			for _, picture := range p.pictures {
				picture.from.badReplies.Add(1)
			}
			o.badReplies.Do(func() { o.log.Warn("a detector's reply cannot be used", "cause", err) })
		case ctx.Err() == nil:
			o.silences.Do(func() { o.log.Warn("waiting for a detector", "cause", err) })
		}
		if p.mayDrop() || ctx.Err() != nil || bad == maxBadReplies || time.Since(start) >= filePatience {
			return err
		}
		p.block(reasonFor(err))
		sleep(ctx, askAgainAfter/2+rand.N(askAgainAfter)) // in step, the same frames would always come last
	}
}

func (o *outlet) askOnce(ctx context.Context, p *parcel, request sink.Message) error {
	body, release, err := o.Detectors.Ask(ctx, o.detect.Subject, request, o.detect.Timeout)
	if errors.Is(err, sink.ErrUnavailable) || errors.Is(err, sink.ErrNoAnswer) {
		return err
	}
	var outputs map[string]tensor.Tensor
	if err == nil {
		outputs, err = tensor.Load(body)
	}
	if err != nil {
		return badReply{err}
	}
	if o.detect.NMS == nil {
		return share(outputs, p, o.isBatch)
	}
	defer release()
	return o.suppress(outputs, p)
}

// share gives each picture of a batch its rows of the outputs.
func share(outputs map[string]tensor.Tensor, p *parcel, isBatch bool) error {
	if !isBatch {
		p.pictures[0].outputs = outputs
		return nil
	}
	first := 0
	for _, picture := range p.pictures {
		rows := len(picture.samples)
		picture.outputs = map[string]tensor.Tensor{}
		for name, t := range outputs {
			if len(t.Shape) == 0 || t.Shape[0] != len(p.samples) {
				return badReply{fmt.Errorf("each output for this batch must be [%d,…], and %.40q is %v", len(p.samples), name, t.Shape)}
			}
			row := len(t.Data) / len(p.samples)
			picture.outputs[name] = tensor.Tensor{DType: t.DType, Shape: slices.Concat([]int{rows}, t.Shape[1:]), Data: t.Data[first*row:][:rows*row]}
		}
		first += rows
	}
	return nil
}

func (o *outlet) suppress(outputs map[string]tensor.Tensor, p *parcel) error {
	work, err := o.detect.NMS.Read(outputs, len(p.samples))
	if err != nil {
		return badReply{err}
	}
	rows := make([][]plan.Box, len(p.samples))
	if work != nil {
		if padding := slices.IndexFunc(p.samples, func(s tensor.Sample) bool { return s.Padding }); padding >= 0 {
			work.Rows = padding
		}
		if rows, err = o.Executor.Suppress(work); err != nil {
			return deviceError{err}
		}
	}
	for _, picture := range p.pictures {
		count := len(picture.samples)
		picture.boxes, rows = o.detect.NMS.Locate(rows[:count], p.image(), picture.samples), rows[count:]
	}
	return nil
}

func detectionsOf(meta tensor.Metadata, boxes []plan.Box, nms *stages.NMS) *wire.Detections {
	d := &wire.Detections{Metadata: meta, Boxes: [][4]float32{}, Scores: []float32{}, Classes: []int32{}}
	for _, box := range boxes {
		d.Boxes, d.Scores, d.Classes = append(d.Boxes, box.Corners), append(d.Scores, box.Score), append(d.Classes, box.Class)
		if nms.Names != nil {
			d.Names = append(d.Names, nms.Name(box.Class))
		}
	}
	return d
}

// findings returns the message for a picture that has been to the detector.
func (o *outlet) findings(p *picture) (m sink.Message, err error) {
	m.Metadata = p.metadata(p.from.stream.run, p.from.sent.Load(), p.samples)
	m.Lease = p.from.stream.Lease()
	nms := o.detect.NMS
	if nms == nil {
		m.Body.Data, err = tensor.Encode(&m.Metadata, p.outputs)
		return m, err
	}
	if len(p.samples) > 1 { // the boxes are of the whole frame
		whole := p.samples[0]
		whole.Region, whole.Drawn, whole.ToSource = "", nil, [6]float64{1, 0, 0, 0, 1, 0}
		m.Samples = []tensor.Sample{whole}
	}
	m.Version = tensor.Version
	found := detectionsOf(m.Metadata, p.boxes, nms)
	var body []byte
	if m.JSON = nms.Encoding == "json"; m.JSON {
		body, err = json.Marshal(found)
	} else {
		body, err = tensor.Encode(&found.Metadata, found.Tensors())
	}
	m.Body = wire.Body{Data: body}
	return m, err
}
