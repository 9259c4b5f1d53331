package dataset

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/dataset/catalog"
	"github.com/streamd-io/streamd/internal/strict"
)

// Videos has the keys that say which videos there are, and what their labels are.
type Videos struct {
	Files      []string `key:"files" doc:"One or more globs. A video's class is its folder's name."`
	Manifest   string   `key:"manifest,file" doc:"Instead of files: a CSV file of path,label[,start,end]."`
	Classes    []string `key:"classes" doc:"The classes, in the order of their labels. Without it, those found, sorted."`
	MultiLabel bool     `key:"multi_label" doc:"A video may have several labels, and a batch's are multi-hot."`
}

func (c *Config) checkVideos(node strict.Node) {
	c.Manifest = node.Resolve(c.Manifest)
	switch {
	case len(c.Files) == 0 && c.Manifest == "":
		node.Errorf("this dataset has no videos; add `files: videos/**/*.mp4` or `manifest: train.csv`")
	case len(c.Files) > 0 && c.Manifest != "":
		node.At("manifest").Errorf("give either files or manifest")
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(c.Classes)))
	if len(distinct) < len(c.Classes) || slices.Contains(c.Classes, "") {
		node.At("classes").Errorf("each class needs a name of its own")
	}
}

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

// withName puts an entry's name before an error.
func (d *Dataset) withName(it *item, err error) error {
	if it.Line > 0 {
		return fmt.Errorf("%s:%d: %s: %w", d.Manifest, it.Line, it.Name, err)
	}
	return fmt.Errorf("%s: %w", it.Name, err)
}
