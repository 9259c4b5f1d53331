package dataset

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
)

// shapesSuffix ends the name of the int32 tensor that has the shape of each row of a ragged one.
const shapesSuffix = ".shapes"

// hasPlaces reports whether each sample's place in a batch is known before the samples are made.
func (d *Dataset) hasPlaces(b *batch) bool {
	if d.Ragged || b.picks[0].item != nil {
		return false
	}
	if d.errMixed == nil {
		return true
	}
	// A lone tensor of a lone sample may be shorter than its room. Nothing bounds a size that is drawn.
	return len(d.Outputs) == 1 && !d.Outputs[0].Pipeline.IsRandom()
}

// lend gives a batch the memory of its message, if samples can be written straight there.
func (l *Loader) lend(b *batch, maxIdleFiles int) (err error) {
	if !l.hasPlaces(b) {
		return nil
	}
	size := max(b.order.BatchSize, len(b.picks)) // a short batch takes the memory of a whole one
	count := 0
	types := map[string]tensor.Tensor{}
	for i, room := range l.room {
		count += size * room.rows
		types[l.Outputs[i].tensorName()] = tensor.Tensor{DType: room.image.DType}
	}
	extent := sink.ExtentOf(count, 0, []tensor.Sample{l.typical}).WithData(size * l.sampleBytes())
	b.buffer, err = l.pool.LendFile(extent, maxIdleFiles)
	if err != nil {
		return err
	}
	b.memory = make([][]byte, len(l.room))
	free := b.buffer.Data()
	for _, name := range tensor.Order(types) {
		i := slices.IndexFunc(l.Outputs, func(o Output) bool { return o.tensorName() == name })
		end := len(b.picks) * l.room[i].bytes()
		b.memory[i], free = free[:end], free[end:]
	}
	return nil
}

func (l *Loader) seal(b *batch, maxIdleFiles int) (message wire.Message, err error) {
	meta := l.metadataOf(b)
	tensors := map[string]tensor.Tensor{}
	pieces := map[string][][]byte{} // of the tensors that are not in the buffer
	for output := range l.Outputs {
		l.addTensor(b, output, tensors, pieces)
	}
	if b.buffer == nil {
		if err := l.gather(b, meta, tensors, pieces, maxIdleFiles); err != nil {
			return message, fmt.Errorf("%w: %w", ErrDevice, err)
		}
	}
	message, err = b.buffer.SealTensors(meta, tensors)
	message.Body.Hold = func(func()) func() { return l.hold(b) }
	return message, err
}

func (l *Loader) metadataOf(b *batch) tensor.Metadata {
	meta := tensor.Metadata{Seq: uint64(b.order.Batch)}
	if l.MultiLabel {
		meta.ClassCount = new(len(l.ClassNames))
	}
	for i, o := range l.Outputs {
		first := &b.samples[0].parts[i]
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

// addTensor adds an output's. A ragged one is flat, beside the length and the shape of each row.
func (l *Loader) addTensor(b *batch, output int, tensors map[string]tensor.Tensor, pieces map[string][][]byte) {
	name, image := l.Outputs[output].tensorName(), b.samples[0].parts[output].image
	var lengths, shapes []int32
	size := 0
	for _, s := range b.samples {
		p := &s.parts[output]
		pieces[name] = append(pieces[name], p.data)
		size += p.bytes()
		for range p.rows {
			lengths = append(lengths, int32(p.image.Bytes()/image.DType.Size()))
			for _, extent := range p.image.Shape(1)[1:] {
				shapes = append(shapes, int32(extent))
			}
		}
		p.data, p.bound = nil, bound{}
	}
	t := tensor.Tensor{DType: image.DType, Shape: image.Shape(len(lengths))}
	if b.memory != nil {
		t.Data = b.memory[output][:size]
	}
	if l.Ragged {
		t.Shape = []int{size / image.DType.Size()}
		tensors[name+rows.Lengths] = tensor.Of(lengths, len(lengths))
		tensors[name+shapesSuffix] = tensor.Of(shapes, len(lengths), len(shapes)/len(lengths))
	}
	tensors[name] = t
}

// gather gives a batch the memory of its message once its size is known, and moves the tensors there.
func (l *Loader) gather(
	b *batch, meta tensor.Metadata, tensors map[string]tensor.Tensor, pieces map[string][][]byte, maxIdleFiles int,
) (err error) {
	size := 0
	for name, t := range tensors {
		if t.Data != nil {
			pieces[name] = [][]byte{t.Data}
		}
		for _, piece := range pieces[name] {
			size += len(piece)
		}
	}
	samples := meta.Samples
	for _, o := range meta.Outputs {
		samples = slices.Concat(samples, o.Samples)
	}
	// Few sizes let the pool use its memory again.
	extent := sink.ExtentOf(len(samples), 0, append(samples[:len(samples):len(samples)], l.typical))
	b.buffer, err = l.pool.LendFile(extent.WithData(roundUp(size)), maxIdleFiles)
	if err != nil {
		return err
	}
	all := b.buffer.Data()[:0]
	for _, name := range tensor.Order(tensors) {
		t, start := tensors[name], len(all)
		for _, piece := range pieces[name] {
			all = append(all, piece...)
		}
		t.Data = all[start:]
		tensors[name] = t
	}
	return nil
}

// roundUp adds at most a quarter.
func roundUp(size int) int {
	unit := cmp.Or(1<<bits.Len(uint(size))/8, 1)
	return (size + unit - 1) / unit * unit
}
