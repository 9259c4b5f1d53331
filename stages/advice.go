package stages

import "github.com/streamd-io/streamd/tensor"

// adviser is a later stage that knows of settings that work, but are seldom meant.
type adviser interface {
	advise(before []Named, frame tensor.Format) []string
}

// LaterAdvice returns the warnings of the stages after the image, for frames of a format.
func (p *Pipeline) LaterAdvice(frame tensor.Format) (advice []string) {
	for i, later := range p.Later {
		if stage, is := later.Later.(adviser); is {
			advice = append(advice, stage.advise(p.Later[:i], frame)...)
		}
	}
	return advice
}
