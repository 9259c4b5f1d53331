package sink

import (
	"encoding/binary"
	"fmt"
	"sync/atomic"

	"github.com/streamd-io/streamd/internal/shm"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/tensor"
)

// Extent is the room that a message needs.
type Extent struct{ header, data int }

// ExtentOf bounds the header, whose length is known only once the message has its number.
// The tensor has so many rows, of which the samples are typical.
func ExtentOf(rows, rowBytes int, samples []tensor.Sample) Extent {
	const perSample, perDraw, perFrame, perLetter = 1024, 512, 12, 7 // a letter may be escaped twice
	const most = 17 << 20                                            // more than any header may have
	largest := 0
	for _, sample := range samples {
		letters := len(sample.Path) + len(sample.Class) + len(sample.Skipped)
		for name, value := range sample.Columns {
			letters += len(name) + len(value) + len(`"":"",`)
		}
		numbers := len(sample.Indices) + len(sample.Labels)
		size := len(sample.Region) + perDraw*len(sample.Drawn) + perFrame*numbers + perLetter*letters
		largest = max(largest, size)
	}
	return Extent{header: wholePages(min(rows*(perSample+largest)+perSample, most)), data: rows * rowBytes}
}

// WithData returns the extent with room for so many bytes of tensors.
func (e Extent) WithData(bytes int) Extent { return Extent{header: e.header, data: bytes} }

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
	note    *note
	users   atomic.Int32
	recycle func()    // gives back whatever is not the slot
	ring    *ring     // that has the slot
	slot    *shm.Slot // that it is sent from. That is its memory, unless the executor cannot write there
	twin    *twinSlot // that has its data, if that stays on the device
	refer   bool      // it never travels inline
}

// Data returns the place for the tensor, which may be plan.DeviceMemory.
func (b *Buffer) Data() []byte {
	if b.twin != nil {
		return b.twin.memory[:b.data]
	}
	return b.memory[b.header:][:b.data]
}

// note stays with a buffer's memory from one loan to the next.
type note struct {
	about Extent
	value any
}

// SwapNote leaves word of what Data holds for the next borrower of the memory, and returns what was left before.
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
	part := &Buffer{Extent: Extent{data: size}, memory: b.Data()[start:], recycle: b.Release}
	part.Hold()
	return part
}

// Hold adds a user.
func (b *Buffer) Hold() { b.users.Add(1) }

// Release removes a user.
func (b *Buffer) Release() {
	if b.users.Add(-1) > 0 {
		return
	}
	if b.slot != nil {
		b.slot.GiveBack()
	}
	if b.recycle != nil {
		b.recycle()
	}
}

// Seal returns the message whose image is the start of Data. A buffer is sealed once.
func (b *Buffer) Seal(meta tensor.Metadata, dtype tensor.DType, shape []int) (wire.Message, error) {
	size := dtype.Size()
	for _, extent := range shape {
		size *= extent
	}
	image := tensor.Tensor{DType: dtype, Shape: shape, Data: b.Data()[:size]}
	return b.SealTensors(meta, map[string]tensor.Tensor{"image": image})
}

// SealTensors is Seal for tensors that lie end to end from the start of Data, in their tensor.Order.
func (b *Buffer) SealTensors(meta tensor.Metadata, tensors map[string]tensor.Tensor) (wire.Message, error) {
	header, err := tensor.HeaderOf(meta, tensors)
	if err != nil {
		return wire.Message{}, err
	}
	size := 0
	for _, t := range tensors {
		size += len(t.Data)
	}
	start := b.header - len(header)
	if start < shm.GenerationBytes {
		return wire.Message{}, fmt.Errorf("the message's header has %d bytes, over the limit of %d", len(header), b.header)
	}
	memory := b.memory
	if b.slot != nil && &b.slot.Memory[0] != &memory[0] {
		memory = b.slot.Memory
		copy(memory[b.header:], b.Data()[:size])
	}
	copy(memory[start:], header)
	if b.slot != nil && b.slot.IsProbe() && b.header <= maxProbeHeader {
		start = 0
		stretchHeader(memory[:b.header], header)
	}
	body := wire.Body{Data: memory[start:b.header], Refer: b.refer, Hold: b.keep}
	if b.twin != nil {
		body.Device = b.twin.body(b.header-start, size)
	} else {
		body.Data = memory[start : b.header+size]
	}
	if b.slot != nil {
		body.Place = new(b.slot.Stamp(start))
		body.Hold, body.Ring = b.slot.Keep, b.ring
	}
	return wire.Message{Metadata: meta, Body: body}, nil
}

// maxProbeHeader is well below what a reader takes for a header.
const maxProbeHeader = 8 << 20

// stretchHeader fills the room with a header, which may end in any number of spaces.
func stretchHeader(room, header []byte) {
	const lengthBytes = 8
	for i := copy(room, header); i < len(room); i++ {
		room[i] = ' '
	}
	binary.LittleEndian.PutUint64(room, uint64(len(room)-lengthBytes))
}

func (b *Buffer) keep(func()) (release func()) {
	b.Hold()
	return b.Release
}
