package stages_test

import (
	"math"
	"testing"
)

func TestYOLOXsBoxesLieOnItsGrids(t *testing.T) {
	const count = 8*4 + 4*2 + 2*1
	values := make([]float32, count*7)
	copy(values[(2*8+3)*7:], []float32{0.5, -0.25, 0, float32(math.Log(2)), 0.9, 0.1, 1})
	copy(values[(32+4+1)*7:], []float32{0, 0, 0, 0, 0.8, 1, 0})
	copy(values[(40+1)*7:], []float32{0.5, 0.5, 0, 0, 0.7, 0.5, 0})
	got, err := find(t, "crop: {width: 64, height: 32}", "format: yolox", reply{"a": floats([]int{1, count, 7}, values...)})
	if want := "1 0.9 [24 6 32 22], 0 0.8 [8 8 24 24], 0 0.35 [32 0 64 32]"; err != nil || got != want {
		t.Errorf("got %s (%v)", got, err)
	}
}
