package dataset

import (
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

const imageAlignment = 64

// packing says what the cache keeps of frames of one format. It follows from that and the pipelines alone, so a
// sample goes the same way whether or not its frames are there.
type packing struct {
	images  []keptImage
	outputs []keptOutput
	bytes   int
}

// keptImage is one that a record has. Outputs that start alike share it.
type keptImage struct {
	name string // is the same for images that are
	// plan makes it, or with isInput reads it: then it is the decoder's planes, or what swscale makes of those.
	plan    *plan.Plan
	isInput bool
	start   int
}

type keptOutput struct {
	image int
	left  *stages.Pipeline
}

// packingFor gives each output its smallest image, unless together they are larger than what they are made of.
func (d *Dataset) packingFor(format tensor.Format) (*packing, error) {
	if known, is := d.frameCache.packings.Load(format); is {
		return known.(*packing), nil
	}
	binding := stages.Binding{Format: format, Fuse: d.Fuse}
	smallest, inputs := &packing{}, &packing{}
	for i, output := range d.Outputs {
		conversion, err := output.Pipeline.Conversion().Bind(binding)
		if err != nil {
			return nil, err
		}
		input := keptImage{plan: conversion, isInput: true}
		if !input.isDecoders() {
			input.name = "before " + output.Pipeline.Conversion().String()
		}
		inputs.add(input, output.Pipeline)
		cut, head, err := d.frameCache.cuts[i].Smallest(binding)
		switch {
		case err != nil:
			return nil, err
		case cut != nil && head.Bytes() <= input.bytes():
			smallest.add(keptImage{name: cut.Head.String(), plan: head}, cut.Tail)
		default:
			smallest.add(input, output.Pipeline)
		}
	}
	if inputs.bytes < smallest.bytes {
		smallest = inputs
	}
	d.frameCache.packings.Store(format, smallest)
	return smallest, nil
}

func (p *packing) add(image keptImage, left *stages.Pipeline) {
	i := slices.IndexFunc(p.images, func(other keptImage) bool { return other.name == image.name })
	if i < 0 {
		i, image.start = len(p.images), p.bytes
		p.images = append(p.images, image)
		p.bytes += (image.bytes() + imageAlignment - 1) / imageAlignment * imageAlignment
	}
	p.outputs = append(p.outputs, keptOutput{i, left})
}

func (p *packing) hasDecodersPlanes() bool {
	return slices.ContainsFunc(p.images, keptImage.isDecoders)
}

func (m keptImage) isDecoders() bool { return m.isInput && m.plan.Steps[0][0].Swscale == nil }

func (m keptImage) source() *plan.Source { return &m.plan.Steps[0][0].In }

func (m keptImage) bytes() (total int) {
	if !m.isInput {
		return m.plan.Bytes()
	}
	for plane := range plan.Channels {
		rowBytes, rows := m.source().Extent(plane)
		total += rowBytes * rows
	}
	return total
}

// planes returns where the image lies in a record's pixels.
func (m keptImage) planes(pixels []byte) (planes [3]tensor.Plane) {
	pixels = pixels[m.start:]
	if !m.isInput {
		return m.plan.Output().Planes(pixels)
	}
	for i := range planes {
		rowBytes, rows := m.source().Extent(i)
		planes[i] = tensor.Plane{Data: pixels[:rowBytes*rows], Stride: rowBytes}
		pixels = pixels[rowBytes*rows:]
	}
	return planes
}

// in returns a frame with the image in the place of its planes.
func (m keptImage) in(frame tensor.Frame, pixels []byte) *tensor.Frame {
	frame.Planes = m.planes(pixels)
	frame.Swscale = swscaled(frame.Planes[0])
	return &frame
}

// swscaled is what swscale has already made of a frame.
type swscaled tensor.Plane

func (s swscaled) ToRGB(reuse tensor.Plane, _ tensor.Matrix, _ bool) (tensor.Plane, error) {
	return tensor.Plane{Data: append(reuse.Data[:0], s.Data...), Stride: s.Stride}, nil
}

// pack writes a frame's image among a record's pixels.
func (c *converter) pack(m keptImage, frame *tensor.Frame, pixels []byte) error {
	c.job.Plan = m.plan
	if err := c.job.Read(frame); err != nil {
		return err
	}
	if !m.isInput {
		c.job.Out = pixels[m.start:][:m.bytes()]
		return deviceError(plan.Run(c.chain(len(m.plan.Steps)), &c.job))
	}
	for i, to := range m.planes(pixels) {
		from := c.job.In[i]
		for row := 0; row*to.Stride < len(to.Data); row++ {
			copy(to.Data[row*to.Stride:], from.Data[row*from.Stride:][:to.Stride])
		}
	}
	return nil
}
