package dataset

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/dataset/framecache"
	"github.com/streamd-io/streamd/tensor"
)

// cacheReader is one worker's way to the cache of frames.
type cacheReader struct {
	*Dataset
	packers []converter // by image. The first also has the memory of a record
	parser  framecache.Parser
	release func()
}

// newCacheReader returns nil for a dataset without a cache.
func (d *Dataset) newCacheReader() *cacheReader {
	if d.frameCache == nil {
		return nil
	}
	packers := slices.Repeat([]converter{{executor: d.executor}}, len(d.Outputs))
	return &cacheReader{Dataset: d, packers: packers, release: d.frameCache.Hold()}
}

func (c *cacheReader) close() {
	if c != nil {
		c.packers[0].freeScratch()
		c.release()
	}
}

func deviceError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrDevice, err)
}

// read delivers frames from the cache, and decodes the others. It fails just where decoding those frames alone does.
func (c *cacheReader) read(ctx context.Context, r reading, frames []int) error {
	missing, err := c.readHits(r, frames)
	c.frameCache.hits.Add(int64(len(frames) - len(missing)))
	c.frameCache.misses.Add(int64(len(missing)))
	if err == nil && len(missing) > 0 {
		f := c.planFill(r, missing)
		err = c.decode(ctx, r, f)
		if slices.Equal(f.frames, frames) {
			return err
		}
	}
	if err == nil || ctx.Err() != nil || errors.Is(err, ErrDevice) {
		return err
	}
	// The damage may lie outside these frames. If not, the error must not depend on what was cached.
	r.cached.hasFailed.Store(true)
	return c.decode(ctx, r, &fill{frames: frames})
}

func (c *cacheReader) readHits(r reading, frames []int) (missing []int, err error) {
	for number, inChunk := range byChunk(frames) {
		chunk := c.frameCache.Open(r.cached.key, number)
		for _, index := range inChunk {
			isHit := false
			if err == nil {
				isHit, err = c.readHit(r, chunk, index)
			}
			if !isHit {
				missing = append(missing, index)
			}
		}
		chunk.Close()
	}
	return missing, err
}

func (c *cacheReader) readHit(r reading, chunk *framecache.Chunk, index int) (isHit bool, err error) {
	if chunk.Length(index) == 0 {
		return false, nil
	}
	record, err := c.packers[0].scratchOf(chunk.Length(index))
	if err != nil || !chunk.Read(index, record) {
		return false, deviceError(err)
	}
	pixels, frame := c.parser.Parse(record)
	if frame == nil {
		return false, nil
	}
	packing, err := c.packingFor(frame.Format)
	if err != nil || packing.bytes != len(pixels) {
		return false, err
	}
	frame.Index = int64(index)
	return true, r.pass(packing, func(m keptImage) *tensor.Frame { return m.in(*frame, pixels) })
}

// pass delivers a frame's images to the outputs that want them.
func (r reading) pass(p *packing, frameWith func(keptImage) *tensor.Frame) error {
	for output, kept := range p.outputs {
		if err := r.offer(output, kept.left, frameWith(p.images[kept.image])); err != nil {
			return err
		}
	}
	return nil
}

// decode reads a fill's frames. It keeps them only if all are sound, since damage may show after they have come.
func (c *cacheReader) decode(ctx context.Context, r reading, f *fill) error {
	defer f.drop()
	r.video.SetOnHost(len(f.drafts) > 0 && r.cached.needsPlanes.Load())
	err := r.video.Read(ctx, f.frames, func(frame *tensor.Frame) error { return c.take(r, f, frame) })
	if err == nil {
		for _, draft := range f.drafts {
			draft.Keep()
		}
	}
	return err
}

// take stores a decoded frame if its chunk is being filled, and delivers it if it is wanted.
func (c *cacheReader) take(r reading, f *fill, frame *tensor.Frame) error {
	packing, err := c.packingFor(frame.Format)
	if err != nil {
		return err
	}
	trailer := framecache.Trailer(frame.Format, frame.PTS)
	r.cached.note(packing, len(trailer))
	record, err := c.packers[0].scratchOf(packing.bytes + len(trailer))
	if err != nil {
		return deviceError(err)
	}
	draft := f.drafts[int(frame.Index)/framecache.ChunkFrames]
	stores := draft != nil && (frame.Planes[0].Device == 0 || !packing.hasDecodersPlanes())
	for i, image := range packing.images {
		if stores || !image.isInput {
			if err := c.packers[i].pack(image, frame, record); err != nil {
				return err
			}
		}
	}
	if stores {
		copy(record[packing.bytes:], trailer)
		draft.Add(int(frame.Index), record)
	}
	return r.pass(packing, func(m keptImage) *tensor.Frame {
		if m.isInput {
			return frame
		}
		return m.in(*frame, record)
	})
}
