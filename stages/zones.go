package stages

import "github.com/streamd-io/streamd/internal/strict"

type zones struct{}

func newZones() stage { return &zones{} }

func (*zones) meaning() string { return "Not built yet." }

func (*zones) Signature() (takes, gives Data) { return Boxes | Tracks, Boxes | Tracks }

func (*zones) Summary() string { return "" }

func (*zones) check(node strict.Node) bool {
	node.Errorf("this stage is not built yet")
	return false
}
