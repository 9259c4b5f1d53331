package stages

import (
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/tensor"
)

// Encoder is a stage that makes a JPEG of each row. The chain calls the library, so this package needs no C.
type Encoder interface{ JPEGQuality() int }

type jpeg struct {
	Quality int `key:"quality,bare" range:"1 100" doc:"On libjpeg's scale, as in OpenCV and Pillow."`
}

func newJPEG() stage { return &jpeg{Quality: 85} }

func (*jpeg) meaning() string {
	return "Ends a pipeline of uint8, in rgb, bgr or gray, with a [JPEG file](crops.md#pictures) for each row."
}

func (*jpeg) Signature() (takes, gives Data) { return Image, Pictures }

func (s *jpeg) Summary() string { return fmt.Sprint("quality ", s.Quality) }

func (s *jpeg) JPEGQuality() int { return s.Quality }

// checkPlace blames the stage since which the image has been no picture.
func (*jpeg) checkPlace(_ strict.Node, before []entry) bool {
	items := before
	if len(items) == 0 || items[0].name != colorStage {
		items = slices.Concat([]entry{{stage: table[0].create()}}, before)
	}
	compiled, refusal := (&Pipeline{items: items}).try(false)
	if refusal != nil {
		return true // Parse reports it
	}
	isPicture := func(step []*pass) bool {
		return step[0].Out.DType == tensor.Uint8 && slices.Contains([]string{rgb, bgr, gray}, step[0].color)
	}
	culprit := len(items)
	for !isPicture(compiled.steps[culprit-1]) {
		culprit--
	}
	if culprit == len(items) {
		return true
	}
	last := compiled.rows[0]
	items[culprit].node.Errorf("jpeg takes uint8 in rgb, bgr or gray, and gets %s in %s; remove or change %s",
		strict.Own(last.Out.DType), strict.Own(last.color), strict.Own(items[culprit].name))
	return false
}

// EndsInFrames reports whether its messages are frames, as tensors or as pictures, and not results.
func (p *Pipeline) EndsInFrames() bool { return p.EndsInImage() || p.Encoder() != nil }

// Encoder returns the stage that makes pictures of its image, or nil.
func (p *Pipeline) Encoder() Encoder {
	if p.EndsInImage() {
		return nil
	}
	encoder, _ := p.Later[0].Later.(Encoder)
	return encoder
}
