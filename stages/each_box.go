package stages

import "github.com/streamd-io/streamd/internal/strict"

type eachBox struct{}

func newEachBox() stage { return &eachBox{} }

func (*eachBox) meaning() string { return "Not built yet." }

func (*eachBox) Signature() (takes, gives Data) { return Frame | Boxes, Frame | Boxes }

func (*eachBox) Summary() string { return "" }

func (*eachBox) check(node strict.Node) bool {
	node.Errorf("this stage is not built yet")
	return false
}
