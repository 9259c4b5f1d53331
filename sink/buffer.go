// Package sink sends messages out, to NATS or to files.
package sink

import (
	"fmt"

	"github.com/streamd-io/streamd/tensor"
)

// headroom holds the header, whose length is known only once the message has its number.
const headroom = 4096

// Buffer is the memory of one message at a time. An executor writes the tensor into it and the header
// is put in front, so the pixels are never copied to make a body. The zero Buffer is ready for use.
type Buffer struct {
	memory []byte
	free   func()
}

// Lend returns the place for a tensor of the given size. It allocates only when the size changes.
func (b *Buffer) Lend(allocator tensor.Allocator, size int) ([]byte, error) {
	if len(b.memory) != headroom+size {
		b.Free()
		memory, free, err := allocator.Allocate(headroom + size)
		if err != nil {
			return nil, err
		}
		b.memory, b.free = memory, free
	}
	return b.memory[headroom:], nil
}

// Seal returns the body of a message whose image is what was written to the place last lent.
func (b *Buffer) Seal(meta tensor.Metadata, dtype tensor.DType, shape []int) ([]byte, error) {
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
