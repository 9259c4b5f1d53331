package stages

import (
	"regexp"
	"strings"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
)

type detect struct {
	Subject  string        `key:"subject,required,bare" doc:"Where the detectors listen. It gets no prefix."`
	Timeout  time.Duration `key:"timeout" doc:"How long a reply may take."`
	InFlight int           `key:"in_flight" range:"1 64" doc:"How many requests of one stream or batch may be under way."`
}

func (*detect) meaning() string {
	return "Sends the tensor to a [model in another process](detection.md), as a NATS request. If no stage follows, " +
		"the model's reply is published as it is."
}

func (*detect) Signature() (takes, gives Data) { return Image, Reply }

func (s *detect) Summary() string { return s.Subject }

func (s *detect) Model() plan.Model {
	return plan.Model{Subject: s.Subject, Timeout: s.Timeout, InFlight: s.InFlight}
}

var subject = regexp.MustCompile(`^[^\s.*>]+(\.[^\s.*>]+)*$`)

func (s *detect) check(node strict.Node) bool {
	valid := subject.MatchString(s.Subject) && len(s.Subject) <= 512 && !strings.Contains(s.Subject, "://")
	if !valid {
		const form strict.Own = "words with dots between them, and no spaces or wildcards"
		node.At("subject").Errorf("subject must be like models.yolo: %s", form)
	}
	return valid
}
