package av

import (
	"errors"
	"fmt"

	"github.com/asticode/go-astiav"
)

// Graph runs FFmpeg's filters on frames of one layout. The zero value has none, and its holder must free it.
type Graph struct {
	graph   *astiav.FilterGraph
	layout  layout
	sources []*astiav.BuffersrcFilterContext
	sink    *astiav.BuffersinkFilterContext
	sent    int64
}

// layout is all that must stay the same among the frames of a graph's input.
type layout struct {
	shape
	matrix astiav.ColorSpace
	levels astiav.ColorRange
}

func (f Frame) layout() layout {
	return layout{shape{f.Width(), f.Height(), f.PixelFormat()}, f.ColorSpace(), f.ColorRange()}
}

// IsLike reports whether two frames could go through one graph.
func (f Frame) IsLike(other Frame) bool { return f.layout() == other.layout() }

// Copy returns another reference to the same pixels.
func (f Frame) Copy() Frame { return Frame{f.Clone()} }

// Discard frees the frame, if there is one, and leaves the zero Frame.
func (f *Frame) Discard() {
	if f.Frame != nil {
		f.Free()
	}
	*f = Frame{}
}

// replaceWith takes the other frame over.
func (f Frame) replaceWith(other Frame) {
	f.Unref()
	f.MoveRef(other.Frame)
	other.Free()
}

// Takes reports whether the graph has been built for frames like this one.
func (g *Graph) Takes(f Frame) bool { return g.graph != nil && g.layout == f.layout() }

// Build replaces the filters. They read frames like f from [in0], and each of the stills from [in1] and so on.
func (g *Graph) Build(filters string, f Frame, stills ...Frame) (err error) {
	g.Free()
	g.graph, g.layout = astiav.AllocFilterGraph(), f.layout()
	g.graph.SetThreadCount(1) // the streams and the workers fill the cores
	err = g.connect(filters, append([]Frame{f}, stills...))
	for i := 0; err == nil && i < len(stills); i++ {
		source := g.sources[i+1]
		err = errors.Join(g.send(source, stills[i]), source.AddFrame(nil, 0))
	}
	if err != nil {
		g.Free()
	}
	return err
}

func (g *Graph) connect(filters string, inputs []Frame) (err error) {
	var sources *astiav.FilterInOut
	for i, f := range inputs {
		name := fmt.Sprint("in", i)
		source, err := g.addSource(name, f)
		if err != nil {
			return err
		}
		g.sources = append(g.sources, source)
	}
	g.sink, err = g.graph.NewBuffersinkFilterContext(astiav.FindFilterByName("buffersink"), "out")
	if err != nil {
		return err
	}
	for i, source := range g.sources {
		next := sources
		sources = padOf(fmt.Sprint("in", i), source.FilterContext())
		if next != nil {
			sources.SetNext(next)
		}
	}
	defer sources.Free()
	sink := padOf("out", g.sink.FilterContext())
	defer sink.Free()
	if err := g.graph.Parse(filters, sink, sources); err != nil {
		return err
	}
	return g.graph.Configure()
}

func padOf(name string, filter *astiav.FilterContext) *astiav.FilterInOut {
	pad := astiav.AllocFilterInOut()
	pad.SetName(name)
	pad.SetFilterContext(filter)
	return pad
}

func (g *Graph) addSource(name string, f Frame) (*astiav.BuffersrcFilterContext, error) {
	source, err := g.graph.NewBuffersrcFilterContext(astiav.FindFilterByName("buffer"), name)
	if err != nil {
		return nil, err
	}
	p := astiav.AllocBuffersrcFilterContextParameters()
	defer p.Free()
	p.SetWidth(f.Width())
	p.SetHeight(f.Height())
	p.SetPixelFormat(f.PixelFormat())
	p.SetColorSpace(f.ColorSpace())
	p.SetColorRange(f.ColorRange())
	p.SetTimeBase(astiav.NewRational(1, 1))
	if err := source.SetParameters(p); err != nil {
		return nil, err
	}
	return source, source.Initialize(nil)
}

// send counts frames in place of their own times, which may repeat or be missing.
func (g *Graph) send(source *astiav.BuffersrcFilterContext, f Frame) error {
	reference := f.Copy()
	defer reference.Free()
	reference.SetPts(g.sent)
	g.sent++
	return source.AddFrame(reference.Frame, 0)
}

// Run sends the inputs in turn, and replaces f with the last frame that comes out. It may be among them.
func (g *Graph) Run(f Frame, inputs ...Frame) (err error) {
	var last Frame
	for i := 0; err == nil && i < len(inputs); i++ {
		err = g.send(g.sources[0], inputs[i])
	}
	for err == nil {
		next := Frame{astiav.AllocFrame()}
		if err = g.sink.GetFrame(next.Frame, 0); err == nil {
			last, next = next, last
		}
		next.Discard()
	}
	if last.Frame == nil || !errors.Is(err, ErrAgain) {
		last.Discard()
		g.Free() // it may hold some of them
		return err
	}
	last.SetSampleAspectRatio(f.SampleAspectRatio()) // some filters give it the graph's
	f.replaceWith(last)
	return nil
}

// Free leaves frames that are still in use valid.
func (g *Graph) Free() {
	if g.graph != nil {
		g.graph.Free()
	}
	*g = Graph{}
}
