// Package starter writes the config for one source and one model, from what the model says of itself.
// It is not for other programs.
package starter

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/internal/secret"
)

// Request is what the user has written.
type Request struct {
	Source, Model string
	// Names, unless it is empty, is coco, coco91, or a file with one name a line.
	Names string
	// Program is the name by which the user can start streamd.
	Program string
}

// Start is a config, and its text with no secret in it.
type Start struct {
	Config *config.Config
	Text   string
	// Classifies says that its results are classes with no boxes, and HasNames that the classes have names.
	Classifies, HasNames bool
}

// recipe is the stages around a model.
type recipe struct {
	about  string // the comment above the config
	before []string
	after  string
	// missing, unless it is empty, says why the stages are only a guess.
	missing string
}

// New returns the config that runs a model on a source. Where the model says too little, the error has a draft.
func New(asked Request) (*Start, error) {
	where, err := location.Parse(asked.Source)
	if err != nil {
		return nil, fmt.Errorf("--source: %w", err)
	}
	m, err := examine(asked.Model)
	if err != nil {
		return nil, fmt.Errorf("--model: %w", err)
	}
	hidden := variables{}
	if err := m.takeNames(asked.Names, hidden); err != nil {
		return nil, fmt.Errorf("--names: %w", err)
	}
	r := m.choose()
	text := r.write(m, hidden.source(asked.Source, where), hidden.path("MODEL", m.Path), repeats(where))
	if r.missing != "" {
		return nil, fmt.Errorf("--model: %s: %s.\nThis config has what is known. Save it as my.yaml, and settle the "+
			"lines marked \"check\" by the model's documentation:\n\n%s\nThen run: %s%s run my.yaml",
			secret.Path(asked.Model), r.missing, text, hidden.assignments(), asked.Program)
	}
	// What runs is the very text that is shown.
	defer hidden.set()()
	cfg, err := config.Parse("--model", []byte(text))
	if err != nil {
		return nil, fmt.Errorf("--model: the config that was chosen cannot be used:\n\n%s\n%w", text, err)
	}
	classifies := strings.HasPrefix(r.after, "classify")
	return &Start{Config: cfg, Text: text, Classifies: classifies, HasNames: m.hasNames()}, nil
}

// repeats reports whether a source would end, perhaps before anyone has seen the page, and can be played again.
func repeats(where location.Location) bool {
	if where.Kind != location.File {
		return where.Kind == location.Web && !where.SeemsLive()
	}
	info, err := os.Stat(absolute(where.Path))
	return err != nil || info.Mode().IsRegular() && !strings.HasPrefix(where.Path, "/dev/std")
}

func (r recipe) write(m *model, source, path string, loop bool) string {
	var text strings.Builder
	for line := range strings.Lines(r.about) {
		fmt.Fprintln(&text, "#", strings.TrimSpace(line))
	}
	fmt.Fprintf(&text, "streams:\n  default:\n    source: %s\n", source)
	if loop {
		fmt.Fprintln(&text, "    loop: true  # false plays it once")
	}
	if m.image.Frames > 0 {
		fmt.Fprintf(&text, "    clip: {frames: %d, stride: 1}  # check: the frames that it was trained on\n", m.image.Frames)
	}
	fmt.Fprintln(&text, "    pipeline:")
	for _, stage := range slices.Concat(r.before, []string{"onnx: " + path, r.after}) {
		if !strings.HasPrefix(stage, "#") {
			stage = "- " + stage
		}
		fmt.Fprintln(&text, "      "+strings.ReplaceAll(stage, "\n", "\n      "))
	}
	return text.String()
}
