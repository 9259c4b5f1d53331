package stages

import (
	"fmt"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/internal/strict"
)

// Data is a set of the things that an item carries. Which orders of stages are legal follows from it alone.
type Data uint8

// The kinds of Data. A pipeline starts with the first two.
const (
	Frame Data = 1 << iota
	Image
	Reply
	Boxes
	Tracks
	Classes
	Pictures
)

var dataNames = []string{"the decoded frame", "the image", "a model's reply", "boxes", "tracks", "classes", "pictures"}

func (d Data) String() string {
	var names []string
	for i, name := range dataNames {
		if d&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " and ")
}

func signatureOf(s stage) (takes, gives Data) {
	if later, ok := s.(Later); ok {
		return later.Signature()
	}
	return Image, Image
}

// placed is a stage that asks more of those before it than a signature can say.
type placed interface {
	checkPlace(node strict.Node, before []entry) bool
}

// checkOrder records a mistake at the first stage that lacks what it takes.
func checkOrder(entries []entry) bool {
	there := Frame | Image
	for i, next := range entries {
		takes, gives := signatureOf(next.stage)
		if missing := takes &^ there; missing != 0 {
			next.node.Errorf("%s takes %s, %s", strict.Own(next.name), missing, strict.Own(whyMissing(missing, entries[:i])))
			return false
		}
		if own, has := next.stage.(placed); has && !own.checkPlace(next.node, entries[:i]) {
			return false
		}
		there = there&^takes | gives
	}
	return true
}

func whyMissing(missing Data, before []entry) string {
	for _, earlier := range slices.Backward(before) {
		if takes, _ := signatureOf(earlier.stage); takes&missing != 0 {
			return fmt.Sprintf("which %s has used up; move it up or remove it", earlier.name)
		}
	}
	var givers []string
	for _, declared := range table {
		if takes, gives := signatureOf(declared.create()); gives&^takes&missing != 0 {
			givers = append(givers, declared.name)
		}
	}
	return fmt.Sprintf("which no earlier stage gives; put %s before it", strings.Join(givers, " or "))
}
