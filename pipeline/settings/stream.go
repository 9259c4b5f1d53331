// Package settings declares what a config says of streams, their outputs and batches. It is not for other programs.
package settings

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/sink"
)

// Stream is one source and what to make of it.
type Stream struct {
	ingest.Settings
	Name     string
	Source   string // may hold secrets; show Location instead
	Location location.Location
	Outputs  []Output // its own, and one for each batch that it feeds
	// HasPipeline is false for a stream that has no outputs of its own if it feeds a batch.
	HasPipeline bool
	Expect      Expect
	Requires    []string
	// Fingerprint changes with whatever the stream must start again for. It is made from secrets too.
	Fingerprint string
}

// Expect is what a sound stream does. Nothing is expected of a nil field.
type Expect struct {
	MinFPS    *float64       `key:"min_fps" range:"0.001 10000" doc:"The least rate of messages, of each output whose fps allows it."`
	MaxAge    *time.Duration `key:"max_age" doc:"How long after its arrival a frame may be published, or how long the next may be overdue."`
	MaxFrozen *time.Duration `key:"max_frozen" doc:"How long the picture may stay the same."`
	MaxBlack  *time.Duration `key:"max_black" doc:"How long it may be black."`
}

// Passwords returns those of its source, which no message may show. They may be empty.
func (s *Stream) Passwords() []string {
	inURL := ""
	if url := s.Location.URL; url != nil {
		inURL, _ = url.User.Password()
	}
	return []string{s.Password, inURL}
}

// Ingest returns how the stream's source is read.
func (s *Stream) Ingest() ingest.Options {
	options := s.Options(s.Source)
	takesEveryFrame := slices.ContainsFunc(s.Outputs, func(o Output) bool { return o.FPS == nil })
	if !s.DecodeAll && !takesEveryFrame {
		options.Due = s.isDue
	}
	for _, o := range s.Outputs {
		if o.FPS != nil {
			options.Rate = max(options.Rate, *o.FPS)
		}
	}
	return options
}

// AwaitsSubscribers reports whether a file's first frame waits for the subscribers that are still connecting.
// That of a paced loop does not: it stands in for a camera.
func (s *Stream) AwaitsSubscribers() bool { return !s.Loop || !s.Pace }

// isDue reports whether any output's 1/fps has ended between two frames.
func (s *Stream) isDue(before, played time.Duration) bool {
	for i := range s.Outputs {
		if s.Outputs[i].IsDue(before, played) {
			return true
		}
	}
	return false
}

// Topic is what follows "frames." or "detections." in an output's subject.
func (s *Stream) Topic(output Output) string {
	if output.Name == "" {
		return s.Name
	}
	return s.Name + "." + output.Name
}

// Route returns where an output's messages go.
func (s *Stream) Route(output Output) sink.Route {
	route := sink.Route{Subject: "frames." + s.Topic(output), Folder: filepath.Join(s.Name, output.Name)}
	switch {
	case !output.Pipeline.EndsInFrames():
		route.Subject = "detections." + s.Topic(output)
		if output.Batch != nil && s.HasPipeline { // whose files are in the stream's folder
			route.Folder = filepath.Join(output.Batch.Name, s.Name)
		}
	case output.Batch != nil:
		return output.Batch.Route()
	}
	return route
}
