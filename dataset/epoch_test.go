package dataset

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAnEpochHasEachSampleOnceAcrossRanks(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	for range 3000 {
		samples := 1 + r.IntN(1+r.IntN(300))
		o := Order{Epoch: r.IntN(9), Seed: r.IntN(9), WorldSize: 1 + r.IntN(9), BatchSize: 1 + r.IntN(9)}
		d := &Dataset{Config: &Config{}, items: []item{{starts: samples, end: samples}}}
		d.Remainder = []string{"pad", "drop", "uneven"}[r.IntN(3)]
		d.Shuffle = r.IntN(2) == 0
		if each := r.IntN(7); each > 0 && samples%each == 0 {
			d.PerVideo = each
		}
		d.DropLast = r.IntN(4) == 0
		counts, padding, batches := make([]int, samples), 0, map[int]bool{}
		for o.Rank = range o.WorldSize {
			batches[d.Batches(o)] = true
			for o.Batch = range d.Batches(o) {
				picks := d.picks(o)
				mayBeShort := o.Batch == d.Batches(o)-1 && !d.DropLast
				if len(picks) == 0 || len(picks) != o.BatchSize && !mayBeShort {
					t.Fatalf("%+v of %d samples has %d", o, samples, len(picks))
				}
				for _, p := range picks {
					if p.padding {
						padding++
					} else {
						counts[p.sample]++
					}
				}
			}
		}
		most := slices.Max(counts)
		mayPad := map[string]int{"pad": o.WorldSize - 1}[d.Remainder]
		mayMiss := map[string]int{"drop": o.WorldSize - 1}[d.Remainder]
		if d.DropLast {
			mayMiss += o.WorldSize * (o.BatchSize - 1)
		}
		missing := len(slices.DeleteFunc(counts, func(count int) bool { return count > 0 }))
		if most > 1 || missing > mayMiss || padding > mayPad || len(batches) > 1 && d.Remainder != "uneven" {
			t.Fatalf("%+v of %d samples with %+v: %d missing, %d padded, one %d times, and batches %v",
				o, samples, d.Sampling, missing, padding, most, batches)
		}
	}
}

// Each test is a chi-square one, with a limit of about five standard deviations.
func TestShufflesFavourNoOrderAndNoNeighbour(t *testing.T) {
	chiSquare := func(counts map[int]int, cells, total int) (sum float64) {
		expected := float64(total) / float64(cells)
		for _, count := range counts {
			sum += (float64(count) - expected) * (float64(count) - expected) / expected
		}
		return sum + float64(cells-len(counts))*expected
	}
	const draws = 12000
	orders, steps := map[int]int{}, map[int]int{}
	for epoch := range draws {
		p := newPermutation(5, epoch)
		orders[p.at(0)*125+p.at(1)*25+p.at(2)*5+p.at(3)]++
	}
	long := newPermutation(draws+1, 0)
	for i := range draws {
		steps[(long.at(i+1)-long.at(i)+draws)%120]++
	}
	for name, counts := range map[string]map[int]int{"orders": orders, "steps": steps} {
		if got := chiSquare(counts, 120, draws); got > 200 {
			t.Errorf("%s: chi-square is %.0f for 119 degrees of freedom", name, got)
		}
	}
}
