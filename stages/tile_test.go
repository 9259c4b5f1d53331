package stages_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/streamd-io/streamd/test/plantest"
)

func TestTilesCoverTheImageWithTheirOverlap(t *testing.T) {
	r := rand.New(rand.NewPCG(0, 0))
	for range 1000 {
		side, count, size, overlap := 100+r.IntN(3000), 1+r.IntN(9), 200+r.IntN(800), float64(r.IntN(8))/10
		for _, keys := range []string{fmt.Sprintf("columns: %d, rows: 1", count), fmt.Sprintf("width: %d, height: 9", size)} {
			stage := fmt.Sprintf("tile: {%s, overlap: %g}", keys, overlap)
			bound := plantest.Bind(t, stage, plantest.Format("gray", side, 2), true)
			width, end := float64(bound.Output().Width), 0.0
			for i, row := range bound.Rows {
				left := row.ToSource[2]
				if i == 0 && left != 0 || i > 0 && end-left < overlap*width-1e-6 || row.Region != fmt.Sprint("r0c", i) {
					t.Fatalf("%s on %d pixels: %s starts at %g, and the one before ends at %g", stage, side, row.Region, left, end)
				}
				end = row.ToSource[2] + width
			}
			byCount := keys[0] == 'c'
			if int(end) != side || byCount && len(bound.Rows) != count || !byCount && int(width) != min(size, side) {
				t.Fatalf("%s on %d pixels: %d tiles of %g end at %g", keys, side, len(bound.Rows), width, end)
			}
		}
	}
}

func TestRegionsOfSeveralSizesShareABatch(t *testing.T) {
	bound := plantest.Bind(t, `[
		regions: {till: {x: 100, y: 50, width: 320, height: 320}, door: {width: 1280, height: 640}},
		tile: {columns: 1, rows: 1, full_frame: true}, yolo]`, fullHD, true)
	const till = "[0.5 0 100 0 0.5 50] [] [100 50 420 370] []"
	const door = "[2 0 0 0 2 -320] [] [0 0 1280 640] [[0 640] [0 0] [1280 0] [1280 640]]"
	const want = "float32[4,3,640,640] nchw " +
		"[{till/r0c0 " + till + "} {till/full " + till + "} {door/r0c0 " + door + "} {door/full " + door + "}]"
	if got := fmt.Sprint(bound, " ", bound.Rows); got != want {
		t.Errorf("got %s", got)
	}
}
