// Package dataset cuts recorded video into batches for training, each a pure function of the dataset and its order.
// It is not for other programs to import.
package dataset

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/streamd-io/streamd/dataset/catalog"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

const (
	maxNamedFiles = 20  // in one error
	maxCause      = 300 // bytes of a sample's Skipped
)

// Listing is a dataset whose videos are known by name.
type Listing struct {
	*Config
	Catalog *catalog.Catalog
}

// List finds a dataset's videos, and opens none. Its error has a line for each mistake.
func List(cfg *Config) (l Listing, err error) {
	l.Config = cfg
	if cfg.Manifest != "" {
		l.Catalog, err = catalog.Manifest(cfg.Manifest, cfg.Classes)
	} else {
		l.Catalog, err = catalog.Glob(cfg.Folder, cfg.Files, cfg.Classes)
	}
	if err != nil && !strings.HasPrefix(err.Error(), cfg.Manifest+":") {
		prefix := cfg.Place + ": "
		err = errors.New(prefix + strings.ReplaceAll(err.Error(), "\n", "\n"+prefix))
	}
	return l, err
}

// Dataset is one whose videos are indexed. It never changes.
type Dataset struct {
	*Config
	ClassNames []string // by label
	// Skipped and Short count the entries that cannot be read, and those that hold no whole clip.
	Skipped, Short int
	Parts          Parts

	executor plan.Executor
	log      *slog.Logger
	items    []item
	maxShape shape         // that holds any frame's result
	typical  tensor.Sample // with a header as long as any
	errMixed error         // if the results differ in shape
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
	d.Parts = d.fingerprint()
	d.log.Info("the dataset is ready", "videos", len(d.items), "samples", d.Samples(), "classes", len(d.ClassNames),
		"skipped", d.Skipped, "fingerprint", d.Parts.Sum())
	return d, nil
}

// withName puts an entry's name before an error.
func (d *Dataset) withName(it *item, err error) error {
	if it.Line > 0 {
		return fmt.Errorf("%s:%d: %s: %w", d.Manifest, it.Line, it.Name, err)
	}
	return fmt.Errorf("%s: %w", it.Name, err)
}

// count numbers the samples, and reports the entries that have none.
func (d *Dataset) count() error {
	var bad, short []string
	total := 0
	for i := range d.items {
		it := &d.items[i]
		total += d.samplesOf(it)
		it.end = total
		switch {
		case it.err != nil && d.OnError == "skip":
			d.Skipped++
			d.log.Warn("skipping a video", "cause", d.withName(it, it.err))
		case it.err != nil:
			bad = append(bad, d.withName(it, it.err).Error())
		case it.starts == 0 && it.Line > 0:
			short = append(short, fmt.Sprintf("%s (line %d)", it.Name, it.Line))
		case it.starts == 0:
			short = append(short, it.Name)
		}
	}
	d.Short = len(short)
	switch {
	case bad != nil:
		return fmt.Errorf("%d of %d videos cannot be used; mend or remove them, or set on_error: skip\n%s",
			len(bad), len(d.items), some(bad, "\n"))
	case total == 0 && d.Short > 0 && d.Clip == nil:
		return fmt.Errorf("there is no frame between start and end in %s", some(short, ", "))
	case total == 0 && d.Short > 0:
		return fmt.Errorf("no video is as long as a clip, which spans %d frames; lower its frames or stride", d.span())
	case total == 0:
		return errors.New("no video can be read")
	case d.Short > 0:
		d.log.Warn("videos that are shorter than a clip give no samples",
			"count", d.Short, "span", d.span(), "videos", some(short, ", "))
	}
	return nil
}

func (d *Dataset) span() int { return (d.clip().Frames-1)*d.clip().Stride + 1 }

func some(names []string, separator string) string {
	if more := len(names) - maxNamedFiles; more > 0 {
		names = append(names[:maxNamedFiles], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, separator)
}

// measure finds the room that any sample needs.
func (d *Dataset) measure() {
	d.typical.Indices = make([]int, d.clip().Frames)
	if d.OnError == "skip" {
		d.typical.Skipped = strings.Repeat(" ", maxCause)
	}
	var first *item
	for i := range d.items {
		it := &d.items[i]
		if it.starts == 0 {
			continue
		}
		if first == nil {
			first = it
		}
		out := it.video.output
		if out.shape != first.video.output.shape && d.errMixed == nil {
			d.errMixed = fmt.Errorf("the samples of a batch must have one shape, but %s gives %s and %s gives %s; "+
				"end the pipeline with a crop or a letterbox, or set batch_size to 1",
				first.Name, first.video.output.shape, it.Name, out.shape)
		}
		d.maxShape.rows = max(d.maxShape.rows, out.rows)
		if out.image.Bytes() > d.maxShape.image.Bytes() {
			d.maxShape.image = out.image
		}
		d.typical.Drawn = out.drawn
		d.typical.Region = longer(d.typical.Region, out.region)
		d.typical.Path = longer(d.typical.Path, it.Name)
		d.typical.Class = longer(d.typical.Class, it.Class)
	}
}

func longer(a, b string) string {
	if len(b) > len(a) {
		return b
	}
	return a
}
