package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/streamd-io/streamd/dataset"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/sink"
)

// Export writes an epoch of the one dataset as files in a folder: at most limit batches, unless that is 0.
func (d Datasets) Export(ctx context.Context, executor plan.Executor, path string, epoch, limit int) error {
	d.tune()
	listing, folder := d.Listings[0], sink.Folder(path)
	route := sink.Route{Folder: listing.Name}
	if err := os.MkdirAll(filepath.Join(path, route.Folder), 0o777); err != nil {
		return fmt.Errorf("cannot export there: %w", err)
	}
	opened, err := d.open(ctx, listing, executor, func(int, int) {})
	if ctx.Err() != nil {
		return errors.New("interrupted while indexing, so no file was written")
	}
	if err != nil {
		return err
	}
	request := dataset.Request{Order: dataset.FirstOrder(listing.Config), Every: 1}
	request.Epoch, request.Until = epoch, min(opened.Batches(request.Order), cmp.Or(limit, opened.Samples()))
	if err := opened.Check(request.Order); err != nil {
		return err
	}
	loader, progress := opened.NewLoader(nil), d.Show(listing.Name, "batches")
	defer loader.Close()
	defer func() {
		next := folder.Path(route, uint64(request.Batch), false)
		if _, missing := os.Stat(next); missing == nil {
			slog.Warn("files of an earlier export remain", "dataset", listing.Name, "from", next)
		}
	}()
	for ; request.Batch < request.Until; request.Batch++ {
		if err := exportBatch(ctx, loader, request, folder, route); err != nil {
			progress.Finish(false)
			return fmt.Errorf("the export is incomplete: %d of %d files were written to %s, each of them whole: %w",
				request.Batch, request.Until, filepath.Join(path, route.Folder), err)
		}
		progress.Update(uint64(request.Batch+1), float64(request.Batch+1)/float64(request.Until))
	}
	progress.Finish(true)
	slog.Info("exported", "dataset", listing.Name, "epoch", epoch, "batches", request.Until,
		"skipped_videos", opened.Skipped, "skipped_samples", loader.SkippedSamples())
	return nil
}

func exportBatch(ctx context.Context, loader *dataset.Loader, request dataset.Request, folder sink.Folder, route sink.Route) error {
	message, release, err := loader.Get(ctx, request)
	if err == nil {
		defer release()
	}
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case err != nil:
		return err
	default:
		return folder.Send(route, message)
	}
}
