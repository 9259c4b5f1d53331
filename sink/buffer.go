// Package sink sends messages out: to NATS, through shared memory, or to files.
package sink

import (
	"fmt"
	"sync/atomic"

	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/tensor"
)

// Route is where messages go: a subject without its prefix, and a folder within an export.
type Route struct{ Subject, Folder string }

// Message is a body and what it says of itself.
type Message struct {
	tensor.Metadata
	Body  wire.Body
	JSON  bool   // the body is that, not safetensors
	Lease uint64 // of its stream, in a cluster
}

// Extent is the room that a message needs.
type Extent struct{ header, data int }

// ExtentOf bounds the header, whose length is known only once the message has its number.
// The tensor has so many rows, of which the samples are typical.
func ExtentOf(rows, rowBytes int, samples []tensor.Sample) Extent {
	const perSample, perDraw, perFrame, perLetter = 1024, 512, 9, 7 // a letter may be escaped twice
	largest := 0
	for _, sample := range samples {
		text := len(sample.Path) + len(sample.Class) + len(sample.Skipped)
		largest = max(largest, len(sample.Region)+perDraw*len(sample.Drawn)+perFrame*len(sample.Indices)+perLetter*text)
	}
	return Extent{wholePages(rows*(perSample+largest) + perSample), rows * rowBytes}
}

func wholePages(size int) int {
	const page = 4096
	return (size + page - 1) / page * page
}

func (e Extent) bytes() int { return e.header + wholePages(e.data) }

// Buffer is the memory of one message. An executor writes the tensor into it and the header is put in
// front, so the pixels are never copied to make a body. It goes back to its pool when the last user releases it.
type Buffer struct {
	Extent
	memory  []byte
	pool    *Pool
	users   atomic.Int32
	recycle func()
	note    *note
	slot    *slot   // that the memory is, if it is shared
	copy    *Buffer // in shared memory, if the executor cannot write there
}

// Data returns the place for the tensor.
func (b *Buffer) Data() []byte { return b.memory[b.header:][:b.data] }

// note stays with a buffer's memory from one loan to the next.
type note struct {
	about Extent
	value any
}

// SwapNote leaves word of what Data holds for the next borrower of the memory, and returns what was left before, if anything.
func (b *Buffer) SwapNote(value any) (before any) {
	if b.note.about == b.Extent {
		before = b.note.value
	}
	*b.note = note{b.Extent, value}
	return before
}

// Part returns a buffer with one user, whose Data is a part of this one's. It cannot be sealed, and has no note.
func (b *Buffer) Part(start, size int) *Buffer {
	b.Hold()
	return b.pool.buffer(Extent{data: size}, b.Data()[start:], nil, b.Release)
}

// Hold adds a user.
func (b *Buffer) Hold() { b.users.Add(1) }

// Release removes a user.
func (b *Buffer) Release() {
	if b.users.Add(-1) > 0 {
		return
	}
	if b.copy != nil {
		b.copy.Release()
	}
	b.recycle()
}

// Seal returns the message whose image is the start of Data. A buffer is sealed once.
func (b *Buffer) Seal(meta tensor.Metadata, dtype tensor.DType, shape []int) (Message, error) {
	size := dtype.Size()
	for _, extent := range shape {
		size *= extent
	}
	if b.slot == nil && b.copy == nil {
		if b.copy = b.pool.lendForCopy(b.Extent); b.copy != nil {
			copy(b.copy.Data(), b.Data()[:size])
			return b.copy.Seal(meta, dtype, shape)
		}
	}
	header, err := tensor.Header(meta, "image", tensor.Tensor{DType: dtype, Shape: shape, Data: b.Data()[:size]})
	if err != nil {
		return Message{}, err
	}
	start := b.header - len(header)
	if start < wire.GenerationBytes {
		return Message{}, fmt.Errorf("the message's header has %d bytes, over the limit of %d", len(header), b.header)
	}
	copy(b.memory[start:], header)
	body := wire.Body{Data: b.memory[start : b.header+size], Refer: b.pool.shared != nil, Hold: func(func()) func() {
		b.Hold()
		return b.Release
	}}
	if b.slot != nil {
		body.Place, body.Hold = b.slot.stamp(start), b.slot.keep
	}
	return Message{Metadata: meta, Body: body}, nil
}
