package onnx

import (
	"testing"

	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmodel"
)

func TestAnExportWithItsOwnNMSGetsNoMoreRowsThanItAnswers(t *testing.T) {
	m := testmodel.Means(tensor.Uint8, batch, 3, 2, 2)
	for args, want := range map[string]int{"{'dynamic': True, 'nms': True}": 2, "{'nms': False}": maxBatchRows} {
		m.Metadata = map[string]string{"args": args, "batch": "2"}
		var r Runtime
		s, err := r.hold(keysOf(t, m), 1)
		must(t, err)
		if rows, _ := s.capacity(tensor.Of(make([]uint8, 12), 1, 3, 2, 2)); rows != want {
			t.Errorf("with %s, a run has up to %d rows", args, rows)
		}
		r.release(s)
	}
}
