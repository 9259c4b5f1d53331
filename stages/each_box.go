package stages

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/streamd-io/streamd/internal/strict"
)

const (
	always   = "always"
	newTrack = "new_track"
)

type eachBox struct {
	As       string      `key:"as" doc:"The prefix of the tensors that it adds, as in crop.image."`
	Pipeline strict.Node `key:"pipeline,required" values:"a pipeline" doc:"What the crops go through."`
	When     string      `key:"when" doc:"always crops every box. After a tracker, new_track crops each track once, and a time such as 2s crops each track that often."`
	Margin   float64     `key:"margin" range:"0 10" doc:"Adds this share of the box's width to its left and right, and of its height above and below."`
	MinSize  int         `key:"min_size" range:"1 16384" doc:"A crop that is narrower or lower than this is not taken."`
	MaxBoxes int         `key:"max_boxes" range:"1 256" doc:"The most crops of one frame."`

	inner *Pipeline
	every time.Duration // if When is a time
}

func newEachBox() stage { return &eachBox{As: "crop", When: always, MinSize: 2, MaxBoxes: 64} }

func (*eachBox) meaning() string {
	return "[Crops](crops.md) each box from the full-size frame, rounded outwards to whole pixels and clipped, " +
		"and takes the crops through a pipeline of their own as one batch."
}

func (s *eachBox) Signature() (takes, gives Data) {
	if s.When == always {
		return Frame | Boxes, Frame | Boxes
	}
	return Frame | Boxes | Tracks, Frame | Boxes | Tracks
}

func (s *eachBox) Summary() string {
	return fmt.Sprintf("as %s, when %s, up to %d boxes", s.As, s.When, s.MaxBoxes)
}

func (s *eachBox) Inner() *Pipeline { return s.inner }

// MarshalJSON puts the inner pipeline into a config's fingerprint.
func (s *eachBox) MarshalJSON() ([]byte, error) {
	return json.Marshal([]any{s.As, s.When, s.Margin, s.MinSize, s.MaxBoxes, s.inner.String(), s.inner.Later})
}

// readInner looks at the stages' names first, since an anchor can make a pipeline contain itself.
func (s *eachBox) readInner(_ strict.Node, named map[string]*Pipeline) bool {
	for _, item := range s.Pipeline.Items() {
		name, at, _, ok := splitItem(item)
		if !ok {
			return false
		}
		var entries []entry
		if pipeline := named[name]; pipeline != nil && item.IsScalar() {
			entries = pipeline.written
		} else if i := slices.Index(Names(), name); i >= 0 {
			entries = []entry{{stage: table[i].create(), name: name}}
		}
		if i := slices.IndexFunc(entries, needsWholeFrames); i >= 0 {
			at.Errorf("%s works on whole frames, so it cannot stand inside each_box; move it out or remove it",
				strict.Own(entries[i].name))
			return false
		}
	}
	s.inner = Parse(s.Pipeline, named)
	return s.inner != nil
}

func needsWholeFrames(e entry) bool {
	_, splits := e.stage.(splitter)
	takes, gives := signatureOf(e.stage)
	return splits || (takes|gives)&(Frame|Tracks) != 0
}

var (
	cropsName = regexp.MustCompile(`^[\w-]{1,64}$`)
	// ownTensors are those that other stages put in a message.
	ownTensors = []string{"boxes", "scores", "classes", "ids", "keypoints", "corners", "masks", "image", "jpeg"}
)

func (s *eachBox) check(node strict.Node) bool {
	var err error
	if s.When != always && s.When != newTrack {
		s.every, err = time.ParseDuration(s.When)
		if err != nil || s.every <= 0 {
			node.At("when").Errorf("when must be always, new_track, or a time with its unit, such as 2s")
			return false
		}
	}
	fixed := s.inner.Fixed()
	switch {
	case !cropsName.MatchString(s.As):
		node.At("as").Errorf("as must be at most 64 letters (a to z), digits, - and _")
	case slices.Contains(ownTensors, s.As):
		node.At("as").Errorf("messages have a tensor of this name; choose another")
	case fixed == nil && s.inner.Encoder() == nil:
		s.Pipeline.Errorf("crops differ in size, and these stages leave them so; " +
			"add a letterbox or a resize with width and height, or end in jpeg")
	case fixed != nil && s.MaxBoxes*fixed.Bytes() > MaxTensorBytes:
		node.At("max_boxes").Errorf("%d crops of %d bytes are over the limit of %d for a tensor; lower max_boxes",
			s.MaxBoxes, fixed.Bytes(), MaxTensorBytes)
	case slices.ContainsFunc(s.inner.Later, choosesJSON):
		s.Pipeline.Errorf("the message's encoding is chosen outside each_box; remove encoding here")
	default:
		return true
	}
	return false
}

func choosesJSON(later Named) bool {
	switch stage := later.Later.(type) {
	case *nms:
		return stage.Encoding == "json"
	case *classify:
		return stage.Encoding == "json"
	}
	return false
}

func (s *eachBox) checkPlace(node strict.Node, before []entry) bool {
	for _, earlier := range before {
		if other, is := earlier.stage.(*eachBox); is && other.As == s.As {
			node.Errorf("an earlier each_box gives its tensors the same name; give each its own with as")
			return false
		}
	}
	return true
}
