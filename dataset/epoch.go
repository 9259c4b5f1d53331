package dataset

import (
	"fmt"
	"sort"
)

const (
	maxWorldSize = 1 << 20
	maxSeed      = 1<<53 - 1
)

// Order names a batch. What the batch holds follows from this and the dataset alone.
type Order struct {
	Epoch     int `json:"epoch"`
	Batch     int `json:"batch"`
	Rank      int `json:"rank"`
	WorldSize int `json:"world_size"`
	Seed      int `json:"seed"`
	BatchSize int `json:"batch_size"`
}

// firstOrder returns that of the first batch for a lone trainer.
func (c *Config) firstOrder() Order { return Order{WorldSize: 1, Seed: c.Seed, BatchSize: c.BatchSize} }

// Check returns what is wrong with an order, whatever its batch's number.
func (d *Dataset) Check(o Order) error {
	switch {
	case o.Epoch < 0 || o.Epoch > maxSeed || o.Seed < 0 || o.Seed > maxSeed:
		return fmt.Errorf("epoch and seed must be from 0 to %d, not %d and %d", maxSeed, o.Epoch, o.Seed)
	case o.WorldSize < 1 || o.WorldSize > maxWorldSize:
		return fmt.Errorf("world_size must be from 1 to %d, not %d", maxWorldSize, o.WorldSize)
	case o.Rank < 0 || o.Rank >= o.WorldSize:
		return fmt.Errorf("rank must be from 0 to %d in a world of %d, not %d", o.WorldSize-1, o.WorldSize, o.Rank)
	case o.BatchSize < 1 || o.BatchSize > maxBatchRows:
		return fmt.Errorf("batch_size must be from 1 to %d, not %d", maxBatchRows, o.BatchSize)
	default:
		return d.checkBatchSize(o.BatchSize)
	}
}

// share returns how many samples a rank gets in an epoch.
func (d *Dataset) share(o Order) int {
	count := d.Samples() / o.WorldSize
	left := d.Samples() % o.WorldSize
	if d.Remainder == "pad" && left > 0 || d.Remainder == "uneven" && o.Rank < left {
		count++
	}
	if d.DropLast {
		count -= count % o.BatchSize
	}
	return count
}

// Batches returns how many a rank gets in an epoch.
func (d *Dataset) Batches(o Order) int { return (d.share(o) + o.BatchSize - 1) / o.BatchSize }

// pick is a sample, by its number in the dataset.
type pick struct {
	sample  int
	padding bool
	seed    *int // that it draws from, in the place of its order's

	// With these, it is a clip of the caller's own choice: any frames, in any order. sample is only what it draws from.
	item    *item
	indices []int
}

// order returns what a pick of a batch draws from.
func (p *pick) order(o Order) Order {
	if p.seed != nil {
		o.Seed = *p.seed
	}
	return o
}

// picks deals the epoch's samples to the ranks in turn, and starts again for those that are one short.
func (d *Dataset) picks(o Order) (picks []pick) {
	shuffle := newPermutation(d.Samples(), "order", o.Seed, o.Epoch)
	for i := o.Batch * o.BatchSize; i < min((o.Batch+1)*o.BatchSize, d.share(o)); i++ {
		position := d.position(o, i)
		p := pick{sample: position % d.Samples(), padding: position >= d.Samples()}
		if d.Shuffle {
			p.sample = shuffle.at(p.sample)
		}
		picks = append(picks, p)
	}
	return picks
}

// position returns where in the epoch a rank's i-th sample lies. Even clips in order are dealt a video at a time for
// as long as each rank can have one, so that no two ranks decode the same.
func (d *Dataset) position(o Order, i int) int {
	run := 1
	if !d.Shuffle && d.placesEvenly() && i < d.Samples()/(d.PerVideo*o.WorldSize)*d.PerVideo {
		run = d.PerVideo
	}
	return (i/run*o.WorldSize+o.Rank)*run + i%run
}

// find returns the item that a sample is cut from, and which of its samples it is.
func (d *Dataset) find(sample int) (it *item, ordinal int) {
	it = &d.items[sort.Search(len(d.items), func(i int) bool { return d.items[i].end > sample })]
	return it, sample - (it.end - d.samplesOf(it))
}
