package chain

import (
	"errors"

	"github.com/streamd-io/streamd/stages"
)

func (o *Output) addBranch(name string, _ stages.Branch) {
	o.nodes = append(o.nodes, node{link: name, work: func(*item) error { return errors.ErrUnsupported }})
}
