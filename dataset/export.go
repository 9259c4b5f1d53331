package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/sink"
)

// Export writes an epoch as files below a path: at most limit batches, unless that is 0.
func (l Listing) Export(
	ctx context.Context, executor plan.Executor, show ShowProgress, path string, epoch, limit int,
) error {
	route := sink.Route{Folder: l.Name}
	folder, err := sink.OpenFolder(path, []sink.Route{route}, uint64(limit))
	if err != nil {
		return err
	}
	defer folder.Close()
	d, err := l.openAndReport(ctx, executor, show, func(int, int) {})
	if ctx.Err() != nil {
		return errors.New("interrupted while indexing, so no file was written")
	}
	if err != nil {
		return err
	}
	request := Request{Order: d.firstOrder(), Every: 1}
	request.Epoch = epoch
	request.Until = min(d.Batches(request.Order), cmp.Or(limit, d.Samples()))
	if err := d.Check(request.Order); err != nil {
		return err
	}
	loader := d.NewLoader(nil)
	defer loader.Close()
	progress := show(d.Name, "batches")
	for ; request.Batch < request.Until; request.Batch++ {
		if err := loader.exportBatch(ctx, request, folder); err != nil {
			progress.Finish(false)
			return fmt.Errorf("the export is incomplete: %d of %d files were written to %s, each of them whole: %w",
				request.Batch, request.Until, filepath.Join(path, d.Name), err)
		}
		progress.Update(uint64(request.Batch+1), float64(request.Batch+1)/float64(request.Until))
	}
	progress.Finish(true)
	d.log.Info("exported", "epoch", epoch, "batches", request.Until,
		"skipped_videos", d.Skipped, "skipped_samples", loader.SkippedSamples())
	return folder.Clear(route)
}

func (l *Loader) exportBatch(ctx context.Context, request Request, folder *sink.Folder) error {
	message, release, err := l.Get(ctx, request)
	if err == nil {
		defer release()
	}
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case err != nil:
		return err
	default:
		return folder.Send(sink.Route{Folder: l.Name}, message)
	}
}
