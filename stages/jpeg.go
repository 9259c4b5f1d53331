package stages

import "github.com/streamd-io/streamd/internal/strict"

type jpeg struct{}

func newJPEG() stage { return &jpeg{} }

func (*jpeg) meaning() string { return "Not built yet." }

func (*jpeg) Signature() (takes, gives Data) { return Image, Pictures }

func (*jpeg) Summary() string { return "" }

func (*jpeg) check(node strict.Node) bool {
	node.Errorf("this stage is not built yet")
	return false
}
