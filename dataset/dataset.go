// Package dataset cuts recorded video into batches for training, each a pure function of the dataset and its order.
// It is not for other programs to import.
package dataset

import (
	"context"
	"errors"
	"log/slog"

	"github.com/streamd-io/streamd/dataset/catalog"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

const (
	maxNamedFiles = 20  // in one error
	maxCause      = 300 // bytes of a sample's Skipped
)

// Dataset is one whose videos are indexed. It never changes.
type Dataset struct {
	*Config
	ClassNames []string // by label
	// Skipped and Short count the entries that cannot be read, and those that hold no whole clip.
	Skipped, Short int
	Parts          Parts
	Summary        Summary

	executor     plan.Executor
	log          *slog.Logger
	items        []item
	skippedItems []*item
	room         []shape       // for each output, what holds any sample
	typical      tensor.Sample // with a header as long as any
	errMixed     error         // if the results differ in shape
	frameCache   *frameCache
}

// item is an entry with what indexing has found of it.
type item struct {
	*catalog.Entry
	video  *video
	err    error
	starts int // how many places on its timeline a whole clip can start at
	end    int // how many samples there are up to and with its own
}

// Samples returns how many an epoch has.
func (d *Dataset) Samples() int { return d.items[len(d.items)-1].end }

// Open indexes the videos, or takes their indexes from the cache. Several goroutines tell progress how many are done.
func Open(ctx context.Context, l Listing, executor plan.Executor, progress func(done, total int)) (*Dataset, error) {
	d := &Dataset{Config: l.Config, ClassNames: l.Catalog.Classes, executor: executor}
	d.log = slog.With("dataset", l.Name)
	if _, onGPU := executor.GPU(); d.usesNVDEC() && !onGPU {
		return nil, errors.New("decoder nvdec needs a GPU, and the stages run on the CPU; set decoder to cpu")
	}
	d.items = make([]item, len(l.Catalog.Entries))
	for i := range d.items {
		d.items[i].Entry = &l.Catalog.Entries[i]
	}
	if err := d.indexAll(ctx, progress); err != nil {
		return nil, err
	}
	if err := d.count(); err != nil {
		return nil, err
	}
	d.measure()
	if err := d.Check(d.firstOrder()); err != nil {
		return nil, err
	}
	if d.Batches(d.firstOrder()) == 0 {
		d.log.Warn("drop_last leaves no batch; lower batch_size", "samples", d.Samples())
	}
	d.frameCache = d.newFrameCache()
	sums := d.sumIndexes()
	d.Parts, d.Summary = d.fingerprint(l.Catalog.OwnClasses, sums), d.summarize(sums)
	d.log.Info("the dataset is ready", "videos", len(d.items), "samples", d.Samples(), "classes", len(d.ClassNames),
		"skipped", d.Skipped, "fingerprint", d.Parts.Sum())
	return d, nil
}
