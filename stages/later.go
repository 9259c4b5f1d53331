package stages

import (
	"slices"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// Later is a stage after the image. It is also an Inference, a Processor or a Branch.
type Later interface {
	// Signature says what it takes and gives. What it takes is used up, unless it gives that again.
	Signature() (takes, gives Data)
	// Summary follows its name in the description of a plan.
	Summary() string
}

// Named is a later stage under its name in the config.
type Named struct {
	Later
	Name string
}

// Inference is a stage that hands the image to a model, whose outputs become the item's Tensors.
type Inference interface{ Model() plan.Model }

// Processor is a stage that works on each item in the daemon.
type Processor interface {
	// Start returns the function for one output's items. They come in order, so it may keep state.
	Start(plan.Executor) func(*Item) error
}

// Branch is a stage that takes parts of the frame through a pipeline of its own.
type Branch interface{ Inner() *Pipeline }

// ReplyChecker is a stage that knows which replies it can use. A file's frame that gets another is sent again.
type ReplyChecker interface {
	// CheckReply is given the shape of the request's rows, and their number.
	CheckReply(outputs map[string]tensor.Tensor, image plan.Image, rows int) error
}

// MayLeaveOutBoxes reports whether any stage adds to an item's LeftOut.
func (p *Pipeline) MayLeaveOutBoxes() bool {
	return slices.ContainsFunc(p.Later, func(later Named) bool {
		takes, _ := later.Signature()
		return takes&Boxes != 0
	})
}

// Models returns all that the pipeline runs, those of its branches too.
func (p *Pipeline) Models() (models []plan.Model) {
	for _, later := range p.Later {
		switch stage := later.Later.(type) {
		case Inference:
			keys := stage.Model()
			keys.Trial = p.trial
			models = append(models, keys)
		case Branch:
			models = append(models, stage.Inner().Models()...)
		}
	}
	return models
}
