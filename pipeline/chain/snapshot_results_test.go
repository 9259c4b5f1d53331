package chain

import (
	"maps"
	"slices"
	"testing"

	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/tensor"
)

func TestASnapshotKeepsCopiesOfOnlyWhatItShows(t *testing.T) {
	reply := []int32{1, 5}
	it := &item{Item: stages.Item{Tensors: map[string]tensor.Tensor{
		"masks": tensor.Of(reply, 2), "masks" + rows.Lengths: tensor.Of([]int32{2}, 1), "embedding": tensor.Of(reply, 1, 2),
	}}}
	it.Crops = []stages.Crops{{Name: "a", Tensors: map[string]tensor.Tensor{
		"classes": tensor.Of(reply, 1, 2), "image": tensor.Of(reply, 1, 2), "masks": tensor.Of(reply, 1, 2),
	}}}
	o := &Output{}
	o.Pipeline = &stages.Pipeline{}
	shown := (&item{Item: o.shownOf(it)}).results(tensor.Metadata{})
	clear(reply) // as the next reply in that memory would
	want := []string{"a.classes", "a.rows", "masks", "masks.lengths"}
	if names := slices.Sorted(maps.Keys(shown.Tensors)); !slices.Equal(names, want) {
		t.Errorf("it keeps %q", names)
	}
	for _, name := range []string{"masks", "a.classes"} {
		if values, _ := tensor.Values[int32](shown.Tensors[name]); !slices.Equal(values, []int32{1, 5}) {
			t.Errorf("%s has become %v", name, values)
		}
	}
}
