package dataset

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/dataset/catalog"
	"github.com/streamd-io/streamd/dataset/storage"
	"github.com/streamd-io/streamd/internal/strict"
)

// Videos has the keys that say which videos there are, and what their labels are.
type Videos struct {
	Files       []string         `key:"files" doc:"One or more globs. A video's class is its folder's name."`
	Manifest    catalog.Manifest `key:"manifest" doc:"Instead of files: a file that lists the videos, and which of its columns to read."`
	Classes     []string         `key:"classes" doc:"The classes, in the order of their labels. Without it, those found, sorted."`
	ClassesFile string           `key:"classes_file,file" doc:"Instead of classes: a file of names, each with its number or one a line, or JSON."`
	ClassFrom   string           `key:"class_from" enum:"parent top none" doc:"Which folder is the class: the video's own, the first that the pattern matches, or none."`
	MultiLabel  bool             `key:"multi_label" doc:"A video may have several labels, and a batch's are multi-hot."`
}

const otherURL = "videos are read only from http://, https:// and s3:// URLs; write one of those, or a path"

var anyScheme = regexp.MustCompile(`^[A-Za-z][\w+]*://`)

func isOtherURL(text string) bool { return anyScheme.MatchString(text) && !storage.IsURL(text) }

func (c *Config) checkVideos(node strict.Node) {
	switch {
	case len(c.Files) == 0 && c.Manifest.File == "":
		node.Errorf("this dataset has no videos; add `files: videos/**/*.mp4` or `manifest: train.csv`")
	case len(c.Files) > 0 && c.Manifest.File != "":
		node.At("manifest").Errorf("give either files or manifest")
	}
	if slices.ContainsFunc(c.Files, isOtherURL) {
		node.At("files").Errorf(otherURL)
	}
	if anyScheme.MatchString(c.ClassesFile) {
		node.At("classes_file").Errorf("classes_file is a local file; download it")
	}
	c.checkManifest(node.At("manifest"))
	c.ClassesFile = node.Resolve(c.ClassesFile)
	distinct := slices.Compact(slices.Sorted(slices.Values(c.Classes)))
	switch {
	case len(distinct) < len(c.Classes) || slices.Contains(c.Classes, ""):
		node.At("classes").Errorf("each class needs a name of its own")
	case len(c.Classes) > 0 && c.ClassesFile != "":
		node.At("classes_file").Errorf("give either classes or classes_file")
	case c.ClassFrom != "" && c.Manifest.Label != "" && c.Manifest.Label != "none":
		node.At("class_from").Errorf("the manifest's label gives the classes; remove one of them")
	}
}

func (c *Config) checkManifest(node strict.Node) {
	m := &c.Manifest
	if anyScheme.MatchString(m.File) {
		node.At("file").Errorf("a manifest is a local file; download it, and set its root to the videos' URL")
	}
	m.File = node.Resolve(m.File)
	if isOtherURL(m.Root) {
		node.At("root").Errorf(otherURL)
	} else if !storage.IsURL(m.Root) {
		m.Root = node.Resolve(m.Root)
	} else if err := storage.CheckURL(m.Root); err != nil {
		node.At("root").Errorf("root %v", err)
	}
	for i, key := range []string{"path", "label", "start", "end"} {
		if err := catalog.CheckTemplate(m.Templates()[i]); err != nil {
			node.At(key).Errorf("%s %v", strict.Own(key), err)
		}
	}
	if m.Path == "none" {
		node.At("path").Errorf("every row needs a path; name its column")
	}
}

func (c *Config) videoSource() catalog.Source {
	return catalog.Source{
		Folder: c.Folder, Files: c.Files, Store: c.Store, Manifest: c.Manifest,
		Classes: c.Classes, ClassesFile: c.ClassesFile, ClassFrom: c.ClassFrom, MultiLabel: c.MultiLabel,
	}
}

// Listing is a dataset whose videos are known by name.
type Listing struct {
	*Config
	Catalog      *catalog.Catalog
	NumberedWith []string // the datasets that share its classes
}

// List finds a dataset's videos, and opens none. Its error has a line for each mistake.
func List(cfg *Config) (Listing, error) {
	listings, err := ListTogether([]*Config{cfg})
	if err != nil {
		return Listing{}, err
	}
	return listings[0], nil
}

// withPlace puts the dataset's place in the config before each line of an error that names no file of its own.
func (c *Config) withPlace(err error) error {
	if err == nil {
		return nil
	}
	for _, file := range []string{c.Manifest.File, c.ClassesFile} {
		if file != "" && strings.HasPrefix(err.Error(), file+":") {
			return err
		}
	}
	prefix := c.Place + ": "
	return errors.New(prefix + strings.ReplaceAll(err.Error(), "\n", "\n"+prefix))
}

// withName puts an entry's name before an error.
func (d *Dataset) withName(it *item, err error) error {
	if it.Line > 0 {
		return fmt.Errorf("%s:%d: %s: %w", d.Manifest.File, it.Line, it.Name, err)
	}
	return fmt.Errorf("%s: %w", catalog.Shown(it.Name), err)
}
