package stages

import "github.com/streamd-io/streamd/internal/strict"

type classify struct{}

func newClassify() stage { return &classify{} }

func (*classify) meaning() string { return "Not built yet." }

func (*classify) Signature() (takes, gives Data) { return Reply, Classes }

func (*classify) Summary() string { return "" }

func (*classify) check(node strict.Node) bool {
	node.Errorf("this stage is not built yet")
	return false
}
