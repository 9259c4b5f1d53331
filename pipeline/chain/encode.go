package chain

import (
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/internal/turbojpeg"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

func (o *Output) addEncoder(name string, stage stages.Encoder) {
	o.nodes = append(o.nodes, node{link: name, work: func(it *item) error {
		files, err := encodeRows(stage, it.plan, it.buffer.Data())
		it.Tensors = pictures(files)
		return err
	}})
}

// encodeRows returns a file for each row of a plan's result. The rows may differ in size.
func encodeRows(stage stages.Encoder, bound *plan.Plan, result []byte) (files [][]byte, err error) {
	for _, pass := range bound.Steps[len(bound.Steps)-1] {
		file, err := turbojpeg.Encode(pass.Out, bound.Color, result[pass.Start:][:pass.Out.Bytes()], stage.JPEGQuality())
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

func pictures(files [][]byte) map[string]tensor.Tensor {
	tensors := map[string]tensor.Tensor{}
	rows.Put(tensors, "jpeg", files)
	return tensors
}
