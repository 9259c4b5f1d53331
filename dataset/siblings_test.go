package dataset_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/dataset"
)

func TestOneDatasetIsNumberedAsWithItsSiblings(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"t/a", "t/b", "t/climbing", "v/a", "v/climbing", "n/3"} {
		path := filepath.Join(folder, name, "1.mp4")
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, nil, 0o600) != nil {
			t.Fatal("cannot make", path)
		}
	}
	lists := map[string]string{"names": "x\ny\nz", "from0": "a.mp4 0", "from1": "a.mp4 3", "middle": "a.mp4 2"}
	for name, text := range lists {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	named := func(name, list string) string {
		return fmt.Sprintf("%s: {manifest: %s, classes_file: names}, ", name, list)
	}
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
	}))
	defer refusing.Close()
	inBucket := fmt.Sprintf("gone: {files: 's3://bucket/*/*', s3: {endpoint: %q, region: here}}", refusing.URL)
	const (
		val, train, gone = "d: {files: v/*/*}", "train: {files: t/*/*}", "gone: {files: g/*/*}"
		stopped          = "the labels of d depend on the classes of gone, which cannot be listed"
	)
	for datasets, want := range map[string]string{
		val:                             "1 with []",
		val + ", " + train:              "2 with [train]",
		val + ", " + inBucket:           stopped,
		gone + ", " + val:               stopped,
		val + ", " + gone:               "1 with []",
		train + "," + gone + ", " + val: "2 with [train]",
		val + ", gone: {files: g/*/*, shuffle: true}":         stopped,
		gone + ", d: {files: v/*/*, shuffle: true}":           "1 with []",
		gone + ", d: {files: v/*/*, classes: [climbing, a]}":  "0 with []",
		gone + ", d: {files: n/*/*}":                          "3 with []",
		"gone: {files: g, classes: [x, a, climbing]}, " + val: "2 with [gone]",
		"gone: {files: g, class_from: none}, " + val:          "1 with []",
		"gone: {files: g, classes_file: g.txt}, " + val:       stopped,

		named("d", "middle"):                              "2 with []",
		named("train", "from0") + named("d", "middle"):    "2 with []",
		named("train", "from1") + named("d", "middle"):    "1 with []",
		named("train", "gone") + named("d", "from1"):      "2 with []",
		named("train", "from1") + "d: {manifest: middle}": "its label 2 is 1 by the classes_file of train",
	} {
		cfg, err := config.Parse(filepath.Join(folder, "c.yaml"), []byte("datasets: {"+datasets+"}"))
		if err != nil {
			t.Fatal(err)
		}
		only, _ := cfg.Dataset("d")
		only.Siblings = cfg.Datasets
		l, err := dataset.List(only)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(l.Catalog.Entries[len(l.Catalog.Entries)-1].Label, " with ", l.NumberedWith)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s", datasets, got)
		}
	}
}

func TestMistakesInTheKeysForVideos(t *testing.T) {
	for keys, want := range map[string]string{
		"manifest: {root: v}":                                "file is missing",
		"manifest: {file: m, path: '{id.mp4'}":               "1:42: path has a brace",
		"manifest: {file: m, label: '{id:x}'}":               "label has an unknown format",
		"manifest: {file: m, label: tag}, class_from: top":   "the manifest's label gives the classes",
		"manifest: 'https://host.example/m.csv'":             "a manifest is a local file",
		"manifest: {file: m, root: 's3://key:word@bucket/'}": "root is not s3://BUCKET/KEY",
		"manifest: {file: m, root: 'gs://bucket/v'}":         "only from http://, https:// and s3://",
		"files: [v, 'hf://sets/*.mp4']":                      "only from http://, https:// and s3://",
		"files: v, classes_file: 's3://bucket/c'":            "classes_file is a local file",
		"files: v, classes: [a], classes_file: c":            "either classes or classes_file",
	} {
		if _, err := config.Parse("c.yaml", []byte("datasets: {d: {"+keys+"}}")); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", keys, err)
		}
	}
}
