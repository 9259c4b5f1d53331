package stages

import "github.com/streamd-io/streamd/internal/strict"

type tracker struct{}

func newTracker() stage { return &tracker{} }

func (*tracker) meaning() string { return "Not built yet." }

func (*tracker) Signature() (takes, gives Data) { return Boxes, Boxes | Tracks }

func (*tracker) Summary() string { return "" }

func (*tracker) check(node strict.Node) bool {
	node.Errorf("this stage is not built yet")
	return false
}
