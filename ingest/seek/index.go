package seek

import (
	"encoding/binary"
	"errors"
	"math"
	"sort"
	"time"

	"github.com/streamd-io/streamd/ingest/clock"
	"github.com/streamd-io/streamd/tensor"
)

// Index says where each frame of a file is. Copies of a file have equal indexes.
// Its binary form is for caches, and may change with any version.
type Index struct {
	format tensor.Format
	stream int
	delay  int    // how many frames the decoder holds back
	sum    uint32 // of all the video
	// skippable means that each frame comes from its own packet, so one that nothing refers to can be left out.
	skippable bool
	sizes     []int32 // of the packets, in the order of decoding
	frames    []indexedFrame
	starts    []start // the first is the file's beginning
	turns     []turn  // which a jump would pass over
}

// turn is a packet from which on the stream's own messages give another orientation.
type turn struct {
	packet      int
	orientation tensor.Orientation
}

type indexedFrame struct {
	packet int
	pts    time.Duration
}

// start is a packet from which decoding gives the same frames as from the beginning.
type start struct {
	packet, frame int // frame is the first of those
	// These find it again, since neither a seek nor what follows it can be trusted.
	position, time int64
	sum            uint32
}

// Format has the size, orientation and pixel aspect of the first frame, and nothing else.
func (x *Index) Format() tensor.Format { return x.format }

// Keyframes returns how many frames decoding can start at.
func (x *Index) Keyframes() int { return len(x.starts) }

// Played returns, for each frame, the time since the first. It never steps back.
func (x *Index) Played() []time.Duration {
	var timeline clock.Timeline
	var length time.Duration
	played := make([]time.Duration, len(x.frames))
	for i, frame := range x.frames {
		if i > 0 && frame.pts > x.frames[i-1].pts {
			length = frame.pts - x.frames[i-1].pts
		}
		timeline.Advance(frame.pts, length)
		played[i] = timeline.Elapsed
	}
	return played
}

// startOf returns the number of the last start that gives a frame.
func (x *Index) startOf(frame int) int {
	return sort.Search(len(x.starts), func(i int) bool { return x.starts[i].frame > frame }) - 1
}

func (x *Index) startPacket(frame int) int { return x.starts[x.startOf(frame)].packet }

func (x *Index) orientationAt(packet int) tensor.Orientation {
	next := sort.Search(len(x.turns), func(i int) bool { return x.turns[i].packet > packet })
	if next == 0 {
		return tensor.Orientation{}
	}
	return x.turns[next-1].orientation
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

// MarshalBinary takes about four bytes a frame.
func (x *Index) MarshalBinary() (data []byte, err error) {
	put := func(values ...int) {
		for _, value := range values {
			data = binary.AppendVarint(data, int64(value))
		}
	}
	f, o := x.format, x.format.Orientation
	put(f.Width, f.Height, bit(o.FlipX), bit(o.FlipY), bit(o.Transpose), int(math.Float64bits(f.PixelAspect)))
	put(x.stream, x.delay, int(x.sum), bit(x.skippable), len(x.sizes), len(x.frames), len(x.starts))
	for _, size := range x.sizes {
		put(int(size))
	}
	var last indexedFrame
	var step time.Duration
	for _, frame := range x.frames {
		put(frame.packet-last.packet, int(frame.pts-last.pts-step))
		last, step = frame, frame.pts-last.pts
	}
	for _, s := range x.starts {
		put(s.packet, s.frame, int(s.position), int(s.time), int(s.sum))
	}
	for _, t := range x.turns { // not counted, so that they add nothing to most indexes
		put(t.packet, bit(t.orientation.FlipX), bit(t.orientation.FlipY), bit(t.orientation.Transpose))
	}
	return data, nil
}

var errIndex = errors.New("the index is malformed")

// UnmarshalBinary reads what MarshalBinary has written.
func (x *Index) UnmarshalBinary(data []byte) (err error) {
	next := func(least, greatest int) int {
		value, length := binary.Varint(data)
		if length <= 0 || int(value) < least || int(value) > greatest {
			err = errIndex
			return least
		}
		data = data[length:]
		return int(value)
	}
	number := func() int64 { return int64(next(math.MinInt, math.MaxInt)) }
	flag := func() bool { return next(0, 1) == 1 }
	x.format = tensor.Format{Width: next(1, tensor.MaxSide), Height: next(1, tensor.MaxSide)}
	x.format.Orientation = tensor.Orientation{FlipX: flag(), FlipY: flag(), Transpose: flag()}
	x.format.PixelAspect = math.Float64frombits(uint64(number()))
	x.stream, x.delay = next(0, math.MaxInt32), next(0, math.MaxInt32)
	x.sum, x.skippable = uint32(number()), flag()
	x.sizes = make([]int32, next(1, len(data)))
	x.frames = make([]indexedFrame, next(1, len(data)))
	x.starts = make([]start, next(1, len(data)))
	for i := range x.sizes {
		x.sizes[i] = int32(next(1, math.MaxInt32))
	}
	var last indexedFrame
	var step time.Duration
	for i := range x.frames {
		last.packet += next(-last.packet, len(x.sizes)-1-last.packet)
		step += time.Duration(number())
		last.pts += step
		x.frames[i] = last
	}
	x.starts[0] = start{next(0, 0), next(0, 0), number(), number(), uint32(number())}
	for i := 1; i < len(x.starts); i++ {
		before := x.starts[i-1]
		packet, frame := next(before.packet+1, len(x.sizes)-1), next(before.frame, len(x.frames)-1)
		x.starts[i] = start{packet, frame, number(), number(), uint32(number())}
	}
	x.turns = nil
	for least := 0; len(data) > 0 && err == nil; {
		packet := next(least, len(x.sizes)-1)
		x.turns = append(x.turns, turn{packet, tensor.Orientation{FlipX: flag(), FlipY: flag(), Transpose: flag()}})
		least = packet + 1
	}
	return err
}
