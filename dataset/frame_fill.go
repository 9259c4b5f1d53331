package dataset

import (
	"iter"
	"slices"
	"sort"

	"github.com/streamd-io/streamd/dataset/framecache"
	"github.com/streamd-io/streamd/tensor"
)

// Where the next epoch asks for other frames, a miss fills all of a video that spans up to wholeChunks.
// Of a longer one it fills about partChunks, from its own on.
const (
	wholeChunks = 4096 / framecache.ChunkFrames
	partChunks  = 1024 / framecache.ChunkFrames
)

// fill is the frames that one reading decodes, and the chunks that it writes.
type fill struct {
	frames []int
	drafts map[int]*framecache.Draft
}

func (f *fill) drop() {
	for _, draft := range f.drafts {
		draft.Drop()
	}
}

// byChunk splits ascending frames by the numbers of their chunks.
func byChunk(frames []int) iter.Seq2[int, []int] {
	return func(yield func(int, []int) bool) {
		for len(frames) > 0 {
			number := frames[0] / framecache.ChunkFrames
			own := inChunk(frames, number)
			if !yield(number, own) {
				return
			}
			frames = frames[len(own):]
		}
	}
}

func inChunk(frames []int, number int) []int {
	from, _ := slices.BinarySearch(frames, number*framecache.ChunkFrames)
	to, _ := slices.BinarySearch(frames, (number+1)*framecache.ChunkFrames)
	return frames[from:to]
}

func union(lists ...[]int) []int {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// planFill adds to some frames the others that are worth decoding with them, as far as there is room.
func (c *cacheReader) planFill(r reading, frames []int) *fill {
	var numbers []int
	for number := range byChunk(frames) {
		numbers = append(numbers, number)
	}
	addsFrames := !r.cached.hasFailed.Load()
	if addsFrames && c.drawsFrames() && r.video.timeline.length > 0 {
		numbers = addNeighbours(numbers, &r.video.timeline)
	}
	f := &fill{frames: slices.Clone(frames), drafts: map[int]*framecache.Draft{}}
	for _, number := range numbers {
		had := c.framesIn(r.cached, number)
		all := union(had, inChunk(frames, number))
		if addsFrames {
			all = union(all, c.usableFrames(r.video.item, &r.video.timeline, number))
		}
		if len(all) == len(had) {
			continue
		}
		draft, hasRoom := c.frameCache.Create(r.cached.key, number, len(all), c.recordLength(r))
		if !hasRoom {
			break
		}
		if draft != nil {
			f.drafts[number] = draft
			f.frames = append(f.frames, all...)
		}
	}
	f.frames = union(f.frames)
	return f
}

// addNeighbours appends the chunks around some, within a timeline. First come those that follow, with no seek.
func addNeighbours(asked []int, t *timeline) []int {
	first, last := t.frame(0)/framecache.ChunkFrames, t.frame(t.length-1)/framecache.ChunkFrames
	most := partChunks
	if last-first < wholeChunks {
		most = wholeChunks + len(asked)
	}
	numbers := slices.Clone(asked)
	for _, step := range []int{1, -1} {
		for n := asked[0] + step; first <= n && n <= last && len(numbers) < most; n += step {
			if _, has := slices.BinarySearch(asked, n); !has {
				numbers = append(numbers, n)
			}
		}
	}
	return numbers
}

// framesIn returns those that a chunk has now.
func (c *cacheReader) framesIn(v *cachedVideo, number int) (frames []int) {
	chunk := c.frameCache.Open(v.key, number)
	defer chunk.Close()
	for place := range framecache.ChunkFrames {
		if frame := number*framecache.ChunkFrames + place; chunk.Length(frame) > 0 {
			frames = append(frames, frame)
		}
	}
	return frames
}

// drawsFrames reports whether a sample has other frames in each epoch.
func (d *Dataset) drawsFrames() bool {
	spread := d.clip().Spread
	return d.PerVideo > 0 && !d.placesEvenly() && (spread == "" || spread == "segments")
}

// usableFrames returns those of a chunk that an item's samples have in any epoch. A later sample neither starts nor
// ends earlier, so a miss need not look at all of a long video.
func (d *Dataset) usableFrames(it *item, t *timeline, number int) (frames []int) {
	count, framesOf := d.samplesOf(it), func(ordinal int) []int { return d.indicesOf(Order{}, it, ordinal, t) }
	if d.drawsFrames() {
		count, framesOf = t.length, func(place int) []int { return []int{t.frame(place)} }
	}
	from := sort.Search(count, func(i int) bool { return slices.Max(framesOf(i))/framecache.ChunkFrames >= number })
	to := sort.Search(count, func(i int) bool { return slices.Min(framesOf(i))/framecache.ChunkFrames > number })
	for i := from; i < to; i++ {
		indices := framesOf(i)
		for _, o := range d.Outputs {
			frames = append(frames, o.take(indices)...)
		}
	}
	return inChunk(union(frames), number)
}

// recordLength returns that of the video's records. Before its first frame, it takes that for 8-bit 4:2:0.
func (c *cacheReader) recordLength(r reading) int {
	if r.cached.length.Load() == 0 {
		likely := r.video.index.Format()
		likely.Model, likely.Depth, likely.Matrix = tensor.YUV, 8, tensor.BT709
		likely.Components = [3]tensor.Component{
			{Step: 1}, {Plane: 1, Step: 1, ShiftX: 1, ShiftY: 1}, {Plane: 2, Step: 1, ShiftX: 1, ShiftY: 1},
		}
		if packing, err := c.packingFor(likely); err == nil {
			r.cached.note(packing, len(framecache.Trailer(likely, 0)))
		}
	}
	return int(r.cached.length.Load())
}

func (v *cachedVideo) note(p *packing, trailerBytes int) {
	v.length.Store(max(v.length.Load(), int64(p.bytes+trailerBytes)))
	if p.hasDecodersPlanes() {
		v.needsPlanes.Store(true)
	}
}
