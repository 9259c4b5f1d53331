package stages

import (
	"strconv"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// Item is what the stages after the image see of a frame. Each field is there while the pipeline has that Data.
type Item struct {
	Frame   *tensor.Frame
	Image   plan.Image      // the shape of each row
	Samples []tensor.Sample // one for each row
	Tensors map[string]tensor.Tensor
	Boxes   []plan.Box // in the frame's pixels
	// ClassNames are by number, if they are known.
	ClassNames []string
	// JSON asks for that encoding of the message.
	JSON bool
}

// ClassName returns a class's name, or its number if it has none.
func (it *Item) ClassName(class int32) string {
	if int(class) < len(it.ClassNames) {
		return it.ClassNames[class]
	}
	return strconv.Itoa(int(class))
}

// Later is a stage after the image. It is also an Inference or a Processor.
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
type Inference interface{ Model() Model }

// Model says where a model is, and how to use it.
type Model struct {
	Subject  string
	Timeout  time.Duration
	InFlight int
}

// Processor is a stage that works on each item in the daemon.
type Processor interface {
	// Start returns the function for one output's items. They come in order, so it may keep state.
	Start(plan.Executor) func(*Item) error
}

// ReplyChecker is a stage that knows which replies it can use. A file's frame that gets another is sent again.
type ReplyChecker interface {
	CheckReply(outputs map[string]tensor.Tensor, rows int) error
}
