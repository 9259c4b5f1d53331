package stages

import "github.com/streamd-io/streamd/internal/strict"

type onnx struct{}

func newONNX() stage { return &onnx{} }

func (*onnx) meaning() string { return "Not built yet." }

func (*onnx) Signature() (takes, gives Data) { return Image, Reply }

func (*onnx) Summary() string { return "" }

func (*onnx) check(node strict.Node) bool {
	node.Errorf("this stage is not built yet")
	return false
}
