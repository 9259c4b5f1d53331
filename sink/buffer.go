// Package sink sends messages out, to NATS or to files.
package sink

import (
	"fmt"

	"github.com/streamd-io/streamd/tensor"
)

// Buffer is the memory of one message at a time. An executor writes the tensor into it and the header
// is put in front, so the pixels are never copied to make a body. The zero Buffer is ready for use.
type Buffer struct {
	memory   []byte
	headroom int
	free     func()
}

// headroomFor bounds the header, whose length is known only once the message has its number.
func headroomFor(samples []tensor.Sample) int {
	const page, perSample, perDraw = 4096, 1024, 512
	size := 0
	for _, sample := range samples {
		size += perSample + len(sample.Region) + perDraw*len(sample.Drawn)
	}
	return (size + perSample + page - 1) / page * page
}

// Lend returns the place for a tensor of the given size and rows. It allocates only when those change.
func (b *Buffer) Lend(allocator tensor.Allocator, size int, samples []tensor.Sample) ([]byte, error) {
	headroom := headroomFor(samples)
	if len(b.memory) != headroom+size {
		b.Free()
		memory, free, err := allocator.Allocate(headroom + size)
		if err != nil {
			return nil, err
		}
		b.memory, b.free = memory, free
	}
	b.headroom = headroom
	return b.memory[headroom:], nil
}

// Seal returns the body of a message whose image is what was written to the place last lent.
func (b *Buffer) Seal(meta tensor.Metadata, dtype tensor.DType, shape []int) ([]byte, error) {
	headroom := b.headroom
	header, err := tensor.Header(meta, "image", tensor.Tensor{DType: dtype, Shape: shape, Data: b.memory[headroom:]})
	if err != nil {
		return nil, err
	}
	if len(header) > headroom {
		return nil, fmt.Errorf("the message's header has %d bytes, over the limit of %d", len(header), headroom)
	}
	body := b.memory[headroom-len(header):]
	copy(body, header)
	return body, nil
}

// Free gives the memory back.
func (b *Buffer) Free() {
	if b.free != nil {
		b.free()
	}
	*b = Buffer{}
}
