package starter

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/internal/onnxfile"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/model/onnx"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

// model is what a file says, and what a run on a blank picture shows.
type model struct {
	*onnxfile.Model
	image   plan.Image
	layout  string
	hasSize bool // or else that of image is a guess
	outputs []tensor.Tensor

	namesKey string // the line for the names that the user has given, if any
}

func examine(path string) (*model, error) {
	if where, err := location.Parse(path); err != nil || where.Kind != location.File {
		return nil, errors.New("expected the path of an .onnx file; if it is on the web, download it first")
	}
	file, _, err := onnxfile.Read(absolute(path))
	shown := secret.Path(path)
	switch {
	case err != nil && filepath.Ext(path) == ".pt":
		return nil, fmt.Errorf("%s: expected an .onnx file, and not PyTorch's weights; for one of Ultralytics' models, "+
			"`yolo export model=%[1]s format=onnx` writes it, and for another, torch.onnx.export", shown)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", shown, err)
	}
	m := &model{Model: file}
	if err := m.settleImage(); err != nil {
		return nil, fmt.Errorf("%s: %w", shown, err)
	}
	m.outputs, err = onnx.AnswerBlank(file, m.image)
	if err != nil && m.hasSize {
		return nil, fmt.Errorf("%s: %w", shown, err)
	}
	return m, nil
}

// settleImage fills in the axes that the file leaves open.
func (m *model) settleImage() error {
	m.image, m.layout = stages.InputOf(m.Model)
	if size := m.numbers("imgsz"); len(size) == 1 || len(size) == 2 {
		m.image.Height, m.image.Width = cmp.Or(m.image.Height, size[0]), cmp.Or(m.image.Width, size[len(size)-1])
	}
	m.hasSize = m.image.Width > 0 && m.image.Height > 0
	usual := 640
	if len(m.Outputs[0].Axes) == 2 { // a classifier's
		usual = 224
	}
	m.image.Width, m.image.Height = cmp.Or(m.image.Width, usual), cmp.Or(m.image.Height, usual)
	m.image.Channels = cmp.Or(m.image.Channels, m.number("channels"), plan.Channels)
	if len(m.Input.Axes) == 5 {
		m.image.Frames = cmp.Or(m.image.Frames, 16)
	}
	switch {
	case m.image.Channels != 1 && m.image.Channels != plan.Channels:
		return fmt.Errorf("it takes %s, and a picture has 1 or 3 channels; export it for one of those", m.Input)
	case max(m.image.Width, m.image.Height, m.image.Frames) > tensor.MaxSide || m.image.Bytes() > stages.MaxTensorBytes:
		return fmt.Errorf("its input is over the limit of %d pixels a side, or of 1 GiB", tensor.MaxSide)
	}
	return nil
}

var digits = regexp.MustCompile(`\d+`)

// numbers returns those in a value of the metadata, such as [640, 480].
func (m *model) numbers(key string) (numbers []int) {
	for _, text := range digits.FindAllString(m.Metadata[key], 3) {
		number, _ := strconv.ParseInt(text, 10, 32) // one that is too large becomes the largest
		numbers = append(numbers, int(number))
	}
	return numbers
}

// number returns 0 if the key has none.
func (m *model) number(key string) int { return append(m.numbers(key), 0)[0] }

// choose goes by the metadata, then by what the outputs prove, and else writes a draft.
func (m *model) choose() recipe {
	var r recipe
	switch {
	case m.image.Frames > 0:
		return m.draft("it takes clips, and does not say how they are prepared")
	case m.Metadata["task"] != "":
		r = m.byTask(m.Metadata["task"])
	case m.Metadata["stride"] != "" && m.Classes != nil:
		r = m.byNames()
	default:
		r = m.byOutputs()
	}
	if !m.hasSize {
		r.before[0] += "  # check: the size that it was trained at"
		r.missing = fmt.Sprintf("it takes %s, and its metadata has no imgsz to say which size is best", m.Input)
	}
	return r
}
