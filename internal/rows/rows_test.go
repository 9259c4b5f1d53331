package rows

import (
	"reflect"
	"testing"

	"github.com/streamd-io/streamd/tensor"
)

func TestPickTakesEvenAndRaggedRowsAlike(t *testing.T) {
	all := map[string]tensor.Tensor{"pairs": tensor.Of([]int64{1, 2, 3, 4, 5, 6}, 3, 2)}
	Put(all, "jpeg", [][]byte{{1}, {}, {2, 3}})
	want := map[string]tensor.Tensor{"pairs": tensor.Of([]int64{5, 6, 3, 4, 1, 2}, 3, 2)}
	Put(want, "jpeg", [][]byte{{2, 3}, {}, {1}})
	if got := Pick(all, []int{2, 1, 0}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if none := Pick(all, nil); !reflect.DeepEqual(none["pairs"].Shape, []int{0, 2}) || len(Split(none, "jpeg")) != 0 {
		t.Errorf("no rows gave %v", none)
	}
}

func TestLengthsThatDoNotAddUpGiveNoRows(t *testing.T) {
	for _, lengths := range [][]int32{{1, 1}, {2, 2}, {-1, 4}, {}} {
		all := map[string]tensor.Tensor{"a": tensor.Of([]byte{1, 2, 3}, 3), "a" + Lengths: tensor.Of(lengths, len(lengths))}
		if got := Split(all, "a"); got != nil {
			t.Errorf("%v gave %v", lengths, got)
		}
	}
}
