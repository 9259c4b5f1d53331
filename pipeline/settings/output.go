package settings

import (
	"fmt"
	"strings"
	"time"

	"github.com/streamd-io/streamd/internal/framerate"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/stages/motion"
)

// Output is one result of a stream. A stream without the key outputs has one, with no name.
type Output struct {
	OutputKeys
	Name     string
	Pipeline *stages.Pipeline
	Batch    *Batch // that its tensors join, if any
}

// OutputKeys are the keys that each output may set for itself.
type OutputKeys struct {
	FPS       *float64         `key:"fps" range:"0.00001 10000" doc:"Keeps the first frame of each 1/fps of source time. null undoes a default."`
	Seed      int              `key:"seed" range:"0 9007199254740991" doc:"What random stages draw from, with the stream's name and the frame's index."`
	Fuse      bool             `key:"fuse" doc:"false runs each stage as a pass of its own, which is slower."`
	Transport string           `key:"transport" enum:"auto inline shm cuda" doc:"How tensors travel: in the NATS message, in shared memory, or in the GPU's memory. auto is shm for a detector that can map it, and otherwise inline."`
	Clip      *plan.Clip       `key:"clip" doc:"Makes each message a clip of several frames, as in a dataset. null undoes a default."`
	Motion    *motion.Settings // nil if there is no gate
}

// Travels returns the transport of its tensors, which is its batch's if it has one.
func (o *Output) Travels() string {
	if o.Batch != nil {
		return o.Batch.Transport
	}
	return o.Transport
}

// Label tells an output from its stream's others.
func (o *Output) Label() string {
	if o.Batch != nil {
		return "batches." + o.Batch.Name
	}
	return o.Name
}

// Named says which output a problem is of, if there is any and the stream has several.
func (o *Output) Named(problem string) string {
	if problem == "" || o.Label() == "" {
		return problem
	}
	return o.Label() + ": " + problem
}

// IsDue reports whether an output's fps keeps a frame, given the time of the one before.
func (o *Output) IsDue(before, played time.Duration) bool {
	return o.FPS == nil || framerate.Interval(played, *o.FPS) > framerate.Interval(before, *o.FPS)
}

// Allows reports whether an output's fps lets it reach a rate.
func (o *Output) Allows(rate float64) bool { return o.FPS == nil || *o.FPS >= rate }

// Holds returns an error if the results of one of its plans do not fit into the output's batch or clips.
func (o *Output) Holds(bound *plan.Plan) error {
	if o.Batch != nil {
		if err := o.Batch.Holds(len(bound.Rows)); err != nil {
			return err
		}
	}
	return o.HoldsClips(bound)
}

// Describe returns a line for each pass of one of the output's plans, and for what follows them.
func (o *Output) Describe(bound *plan.Plan) (lines []string) {
	for i, step := range bound.Steps {
		lines = append(lines, fmt.Sprintf("pass %d: %s -> %s", i+1, strings.Join(step[0].Stages, " + "), step))
		if step[0].Measured() >= 0 {
			lines[i] += ", after a first reading for the mean"
		}
	}
	for _, advice := range bound.Advice {
		lines = append(lines, "warning: "+advice)
	}
	if o.Clip != nil {
		lines = append(lines, o.describeClips(bound))
	}
	if batch := o.Batch; batch != nil {
		most := o.Row(bound).Describe(batch.Size)
		lines = append(lines, fmt.Sprintf("batch %s: up to %s, within %s", batch.Name, most, batch.Wait))
	}
	return append(lines, o.Pipeline.DescribeLater(o.Fuse)...)
}
