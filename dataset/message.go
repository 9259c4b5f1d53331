package dataset

import (
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
)

// A ragged tensor is flat. Beside its lengths it has the shape of each row, in an int32 tensor with this suffix.
const shapesSuffix = ".shapes"

// lend gives a batch the memory of its message, in which each tensor has the room of its largest samples.
func (l *Loader) lend(b *batch, maxIdleFiles int) (err error) {
	room := l.roomFor(b.picks[0])
	size := max(b.order.BatchSize, len(b.picks)) // a short batch takes the memory of a whole one
	types, bytes := map[string]tensor.Tensor{}, map[string]int{}
	allRows, allBytes := 0, 0
	add := func(name string, dtype tensor.DType, each int) {
		types[name], bytes[name] = tensor.Tensor{DType: dtype}, len(b.picks)*each
		allBytes += size * each
	}
	for i, s := range room {
		name := l.Outputs[i].tensorName()
		add(name, s.image.DType, s.bytes())
		if l.Ragged {
			add(name+rows.Lengths, tensor.Int32, s.rows*tensor.Int32.Size())
			add(name+shapesSuffix, tensor.Int32, s.rows*len(s.axes())*tensor.Int32.Size())
		}
		allRows += size * s.rows
	}
	extent := sink.ExtentOf(allRows, 0, []tensor.Sample{l.typicalFor(b.picks[0])})
	b.buffer, err = l.pool.LendFile(extent.WithData(allBytes), maxIdleFiles)
	if err != nil {
		return err
	}
	b.memory = make([][]byte, len(room))
	free := b.buffer.Data()
	for _, name := range tensor.Order(types) {
		if i := slices.IndexFunc(l.Outputs, func(o Output) bool { return o.tensorName() == name }); i >= 0 {
			b.memory[i] = free[:bytes[name]]
		}
		free = free[bytes[name]:]
	}
	return nil
}

// seal closes the gaps that samples leave which are smaller than their room.
func (l *Loader) seal(b *batch) (wire.Message, error) {
	tensors := map[string]tensor.Tensor{}
	pieces := map[string][][]byte{}
	for output := range l.Outputs {
		l.addTensors(b, output, tensors, pieces)
	}
	var moves []plan.Move
	free := b.buffer.Data()
	for _, name := range tensor.Order(tensors) {
		t, size := tensors[name], 0
		for _, piece := range pieces[name] {
			if &piece[0] != &free[size] {
				moves = append(moves, plan.Move{To: free[size:], From: piece})
			}
			size += len(piece)
		}
		t.Data, free = free[:size], free[size:]
		tensors[name] = t
	}
	if err := plan.Copy(l.executor, moves...); err != nil {
		return wire.Message{}, deviceError(err)
	}
	message, err := b.buffer.SealTensors(l.metadataOf(b), tensors)
	if err != nil {
		return message, fmt.Errorf("%w; lower batch_size, or shorten the manifest's columns, which every row has", err)
	}
	message.Body.Hold = func(func()) func() { return l.hold(b) }
	return message, nil
}

// addTensors adds those of an output, and the pieces that their data lies in.
func (l *Loader) addTensors(b *batch, output int, tensors map[string]tensor.Tensor, pieces map[string][][]byte) {
	name, image := l.Outputs[output].tensorName(), b.samples[0].parts[output].shape.image
	var lengths, shapes []int32
	total := 0
	for _, s := range b.samples {
		p := &s.parts[output]
		pieces[name] = append(pieces[name], p.data[:p.shape.bytes()])
		for range p.rows {
			length := p.shape.image.Bytes() / image.DType.Size()
			total += length
			lengths = append(lengths, int32(length))
			shapes = append(shapes, p.shape.axes()...)
		}
	}
	count := len(lengths)
	if !l.Ragged {
		tensors[name] = tensor.Tensor{DType: image.DType, Shape: image.Shape(count)}
		return
	}
	tensors[name] = tensor.Tensor{DType: image.DType, Shape: []int{total}}
	for suffix, t := range map[string]tensor.Tensor{
		rows.Lengths: tensor.Of(lengths, count),
		shapesSuffix: tensor.Of(shapes, count, len(shapes)/count),
	} {
		tensors[name+suffix], pieces[name+suffix] = t, [][]byte{t.Data}
	}
}

func (l *Loader) metadataOf(b *batch) tensor.Metadata {
	meta := tensor.Metadata{Seq: uint64(b.order.Batch)}
	if l.MultiLabel {
		meta.ClassCount = new(len(l.ClassNames))
	}
	for i, o := range l.Outputs {
		first := b.samples[0].parts[i].shape
		described := tensor.Output{Name: o.Name, Layout: first.image.Layout(), Color: first.color}
		for _, s := range b.samples {
			described.Samples = append(described.Samples, s.parts[i].rows...)
		}
		if i == 0 {
			meta.Layout, meta.Color, meta.Samples = described.Layout, described.Color, described.Samples
			described.Samples = nil
		}
		if o.Name != "" {
			meta.Outputs = append(meta.Outputs, described)
		}
	}
	return meta
}
