package stages

import (
	"regexp"
	"time"

	"github.com/streamd-io/streamd/internal/strict"
)

// Detect is the stage that hands a tensor to a model.
type Detect struct {
	afterImage
	Subject  string        `key:"subject,required,bare" doc:"Where the detectors listen. It gets no prefix."`
	Timeout  time.Duration `key:"timeout" doc:"How long a reply may take."`
	InFlight int           `key:"in_flight" range:"1 64" doc:"How many requests of one stream or batch may be under way."`
	// NMS is the stage after this one, if there is any.
	NMS *NMS
}

// afterImage marks the stages that follow the finished image, and so are in no pass.
type afterImage struct{}

func (afterImage) fuses(*pass) bool { return false }

func (*Detect) meaning() string {
	return "Sends the message as a NATS request, to one of the [detectors](detection.md). The reply goes on to `nms`, " +
		"or is published as it is. Only `nms` may follow."
}

var subject = regexp.MustCompile(`^[^\s.*>]+(\.[^\s.*>]+)*$`)

func (s *Detect) check(node strict.Node) bool {
	valid := subject.MatchString(s.Subject) && len(s.Subject) <= 512
	if !valid {
		node.At("subject").Errorf("subject must be like models.yolo: words with dots between them, and no spaces or wildcards")
	}
	return valid
}

// splitOffDetect takes detect and nms from the end of a list.
func splitOffDetect(items []item) (image []item, detect *Detect, ok bool) {
	for i, next := range items {
		asks, isDetect := next.stage.(*Detect)
		selects, isNMS := next.stage.(*NMS)
		switch {
		case isNMS && detect == nil:
			next.node.Errorf("nms works on a model's reply; put `detect: {subject: …}` before it")
			return nil, nil, false
		case isNMS && detect.NMS == nil:
			detect.NMS = selects
		case detect != nil:
			next.node.Errorf("%s cannot follow %s, since only one nms may follow detect; move it up or remove it", next.name, items[i-1].name)
			return nil, nil, false
		case isDetect:
			detect = new(*asks) // a named pipeline's own stays as it is
		default:
			image = append(image, next)
		}
	}
	return image, detect, true
}
