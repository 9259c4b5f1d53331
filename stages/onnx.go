package stages

import (
	"fmt"
	"path/filepath"
	"runtime"
	"time"

	"github.com/streamd-io/streamd/internal/onnxfile"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
)

// maxInFlight bounds the tensors that one stream holds while it keeps several cores busy.
const maxInFlight = 8

type onnx struct {
	Path     string `key:"model,required,bare" json:"-" doc:"The path of the .onnx file. A reload takes up a change to it."`
	Provider string `key:"provider" enum:"auto cpu cuda tensorrt openvino" doc:"What ONNX Runtime runs it on. auto is cuda where that works, and otherwise cpu."`
	Threads  *int   `key:"threads" range:"1 256" doc:"How many threads share one run. Without it: 1, or up to 4 where there are many more cores than streams."`
	// Digest stands for the file in fingerprints, since its path may differ between nodes.
	Digest string

	file  *onnxfile.Model
	place string
}

// follower is a stage that learns from the model before it, ahead of its own check.
type follower interface {
	// follow is given the classes' names, if the model has them, and its outputs' names in order.
	follow(classes, outputs []string)
}

func newONNX() stage { return &onnx{Provider: "auto"} }

func (*onnx) meaning() string {
	return "Runs a [model](models.md) in the daemon, with ONNX Runtime. Streams share one session for a file. " +
		"A reply that no later stage takes is published as it is."
}

func (*onnx) Signature() (takes, gives Data) { return Image, Reply }

func (s *onnx) Summary() string {
	text := fmt.Sprintf("%s, %s ->", filepath.Base(s.Path), s.file.Input)
	for _, output := range s.file.Outputs {
		text += " " + output.String()
	}
	return text
}

func (s *onnx) Model() plan.Model {
	keys := plan.Model{File: s.file, Provider: s.Provider, Place: s.place, Timeout: 2 * time.Second}
	keys.InFlight = min(max(runtime.GOMAXPROCS(0), 2), maxInFlight)
	if s.Threads != nil {
		keys.Threads = *s.Threads
	}
	return keys
}

func (s *onnx) check(node strict.Node) bool {
	file, stamps, err := onnxfile.Read(node.Resolve(s.Path))
	node.Use(stamps)
	if err != nil {
		node.At("model").Errorf("onnx cannot use the model: %v", err)
		return false
	}
	s.file, s.Digest, s.place = file, file.Digest, node.Place()
	return true
}

func modelAtEnd(entries []entry) *onnx {
	if len(entries) == 0 {
		return nil
	}
	last, _ := entries[len(entries)-1].stage.(*onnx)
	return last
}

// introduce reports false if the file could not be read. The next stage would only add mistakes that follow from that.
func (s *onnx) introduce(next follower) bool {
	if s.file == nil {
		return false
	}
	var outputs []string
	for _, output := range s.file.Outputs {
		outputs = append(outputs, output.Name)
	}
	next.follow(s.file.Classes, outputs)
	if classifier, is := next.(*classify); is {
		classifier.getsProbabilities = s.file.EndsInSoftmax
	}
	return true
}
