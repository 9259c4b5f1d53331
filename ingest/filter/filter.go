// Package filter deinterlaces and tone-maps decoded frames. It is not for other programs.
package filter

import (
	"cmp"
	"fmt"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/decode"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/tensor"
)

// Chain changes the frames that its options apply to, and touches no other. What it makes of a frame owes nothing to
// earlier calls, so frames may be left out or come in any order. Its holder must free it.
type Chain struct {
	Options av.PictureOptions
	Log     av.LogCapture
	OnHost  bool // every frame is moved from a GPU to the host

	deinterlacer, toneMapper av.Graph
	mapped                   av.HDR // what toneMapper was built for
	converter                av.Converter
}

// Neighbours are the frames that are shown just before and after one. Each is the zero Frame if there is no sound one.
type Neighbours struct{ Before, After av.Frame }

// Check fails for a track that the options cannot be applied to.
func (c *Chain) Check(t *av.Track) error {
	if c.Options.ToneMap && t.IsOnlyDolbyVision() {
		return failure.New(failure.Unsupported, "tone_map cannot convert Dolby Vision that has no HLG or PQ "+
			"underneath, such as profile 5; convert the file to HDR10 or to standard range first")
	}
	return nil
}

// Deinterlaces reports whether Wrap would use the frame's neighbours.
func (c *Chain) Deinterlaces(f av.Frame) bool {
	return c.Options.Deinterlace && f.IsInterlaced() && min(f.Width(), f.Height()) >= minSide
}

// Wrap filters a frame, and returns it for the kernels with a Release that frees f.
// The frames that a filter reads are moved from a GPU to the host. One that stays there is complete.
func (c *Chain) Wrap(f av.Frame, n Neighbours) (*tensor.Frame, error) {
	if err := c.apply(f, n); err != nil {
		return nil, err
	}
	if f.OnGPU() {
		if err := f.Await(); err != nil {
			return nil, fmt.Errorf("%w: waiting for a frame: %w", decode.ErrNVDEC, err)
		}
	}
	return c.converter.Wrap(f)
}

func (c *Chain) apply(f av.Frame, n Neighbours) error {
	if c.OnHost {
		if err := c.download(f); err != nil {
			return err
		}
	}
	if c.Deinterlaces(f) {
		if err := c.download(n.Before, f, n.After); err != nil {
			return err
		}
		if err := c.run("deinterlace", f, func() error { return c.deinterlace(f, n) }); err != nil {
			return err
		}
	}
	if !c.Options.ToneMap {
		return nil
	}
	kind, isHDR := f.HDR()
	if !isHDR {
		return nil
	}
	if err := c.download(f); err != nil {
		return err
	}
	return c.run("tone_map", f, func() error { return c.toneMap(f, kind) })
}

func (c *Chain) run(key string, f av.Frame, filter func() error) error {
	if err := failure.CheckSize(f.Width(), f.Height()); err != nil {
		return err
	}
	if _, err := c.Log.During(filter); err != nil {
		pixels, matrix, primaries, _ := f.Colour()
		const message = "%s cannot convert %s with the matrix %s and the primaries %s: %w"
		return failure.New(failure.Unsupported, message, key, pixels, matrix, primaries, err)
	}
	return nil
}

func (c *Chain) download(frames ...av.Frame) error {
	for _, f := range frames {
		if !f.OnGPU() {
			continue
		}
		logged, err := c.Log.During(f.MoveToHost)
		if err != nil || logged.FirstError != "" { // FFmpeg only logs a copy that fails
			return fmt.Errorf("%w: downloading a frame: %s", decode.ErrNVDEC, cmp.Or(logged.FirstError, fmt.Sprint(err)))
		}
	}
	return nil
}

// Free leaves frames that are still in use valid.
func (c *Chain) Free() {
	c.deinterlacer.Free()
	c.toneMapper.Free()
	c.converter.Free()
}
