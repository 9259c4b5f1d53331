package motion

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestCellsDifferAlikeInFoursAndAlone(t *testing.T) {
	const levels = 256 * perLevel
	random := rand.New(rand.NewPCG(20, 4))
	for range 2000 {
		threshold := random.IntN(1 + 254*perLevel>>random.IntN(12))
		var a, b []uint16
		var want []int
		for cell := range random.IntN(23) {
			level := random.IntN(levels)
			by := []int{0, threshold, -threshold, threshold + 1, -threshold - 1, levels, -levels}[random.IntN(7)]
			other := min(max(level+by, 0), levels-1)
			a, b = append(a, uint16(level)), append(b, uint16(other))
			if max(level-other, other-level) > threshold {
				want = append(want, cell)
			}
		}
		if got := slices.Collect(differing(a, b, threshold)); !slices.Equal(got, want) {
			t.Fatalf("%v and %v differ by over %d at %v, want %v", a, b, threshold, got, want)
		}
	}
}
