package sink

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/tensor"
)

func exportBody(t testing.TB, meta tensor.Metadata, isJSON bool) []byte {
	meta.Version = tensor.Version
	body, err := tensor.Encode(&meta, map[string]tensor.Tensor{"image": tensor.Of([]uint8{1, 2}, 2)})
	if isJSON {
		body, err = wire.EncodeJSON(&tensor.Message{Metadata: meta})
	}
	if err != nil {
		t.Fatal(err)
	}
	return body
}

func metadataOf(stream string, seq uint64) tensor.Metadata {
	return tensor.Metadata{Seq: seq, Samples: []tensor.Sample{{Stream: stream}}}
}

// exportTo writes so many messages of the stream cam to each folder.
func exportTo(t *testing.T, root string, count uint64, isJSON bool, folders ...string) error {
	var routes []Route
	for _, folder := range folders {
		routes = append(routes, Route{Folder: folder})
	}
	f, err := OpenFolder(root, routes, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	for seq := range count {
		for _, route := range routes {
			message := wire.Message{Metadata: metadataOf("cam", seq), JSON: isJSON}
			message.Body.Data = exportBody(t, message.Metadata, isJSON)
			if err := f.Send(route, message); err != nil {
				return err
			}
		}
	}
	return nil
}

func putFile(t *testing.T, path string, content []byte) {
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, content, 0o600))
}

// wantFiles takes the paths of all but the folders that hold something.
func wantFiles(t *testing.T, root string, want ...string) {
	t.Helper()
	var got []string
	must(t, fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		got = slices.DeleteFunc(got, func(folder string) bool { return folder == filepath.Dir(path) })
		got = append(got, path)
		return err
	}))
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestAnExportReplacesAllOfTheEarlierOne(t *testing.T) {
	root := t.TempDir()
	must(t, exportTo(t, root, 3, false, "cam", "cam/kept", "cam/gone", "other"))
	for cut, name := range map[int]string{0: "kept/00000000.json", 30: "00000003.safetensors", 9: "gone/00000003.json"} {
		parsed, _ := parseExportName(filepath.Base(name))
		putFile(t, root+"/cam/"+name+partialEnding, exportBody(t, metadataOf("cam", parsed.seq), parsed.isJSON)[:cut])
	}
	must(t, exportTo(t, root, 2, true, "cam/kept"))
	wantFiles(t, root, "cam/kept/00000000.json", "cam/kept/00000001.json",
		"other/00000000.safetensors", "other/00000001.safetensors", "other/00000002.safetensors")
}

func TestAnExportTouchesNoOtherFile(t *testing.T) {
	root, elsewhere := t.TempDir(), t.TempDir()
	must(t, exportTo(t, elsewhere, 1, false, "cam"))
	must(t, exportTo(t, root, 2, false, "cam", "cam/gone"))
	received, ofDataset := metadataOf("cam", 12), metadataOf("cam", 0)
	received.Run, ofDataset.Samples[0].Path = "4f1c", "a.mp4"
	weights, err := tensor.Encode(nil, map[string]tensor.Tensor{"w": tensor.Of([]uint8{1}, 1)})
	must(t, err)
	want := []string{"cam/00000000.safetensors", "cam/linked", "cam/00000015.json", "cam/00000016.json", "cam/empty"}
	for name, content := range map[string][]byte{
		"cam/gone/notes.txt":               nil,
		"cam/00000000.json":                []byte(`{"version": 1, "seq": 0, "label": "cat"}`),
		"cam/00000010.safetensors":         weights,
		"cam/00000011.safetensors":         exportBody(t, metadataOf("cam", 1), false), // renamed
		"cam/00000012.safetensors":         exportBody(t, received, false),
		"cam/00000013.safetensors":         nil,
		"cam/00000014.safetensors.partial": []byte("a download"),
		"cam/door/00000000.safetensors":    exportBody(t, metadataOf("door", 0), false), // with --out cam
		"cam/epoch0/00000000.safetensors":  exportBody(t, ofDataset, false),
	} {
		putFile(t, filepath.Join(root, name), content)
		want = append(want, name)
	}
	putFile(t, elsewhere+"/15", exportBody(t, metadataOf("cam", 15), true))
	must(t, os.Symlink(elsewhere+"/cam", root+"/cam/linked"))
	must(t, os.Symlink(elsewhere+"/15", root+"/cam/00000015.json"))
	must(t, syscall.Mkfifo(root+"/cam/00000016.json", 0o600))
	must(t, os.Mkdir(root+"/cam/empty", 0o700))
	must(t, exportTo(t, root, 1, false, "cam"))
	wantFiles(t, root, want...)
	wantFiles(t, elsewhere, "15", "cam/00000000.safetensors")
}

func TestAnExportFollowsALinkToItsOwnFolder(t *testing.T) {
	root, disk := t.TempDir(), t.TempDir()
	must(t, os.Symlink(disk, root+"/cam"))
	must(t, exportTo(t, root, 2, false, "cam"))
	must(t, exportTo(t, root, 1, false, "cam"))
	wantFiles(t, disk, "00000000.safetensors")
}

func TestAForeignFileThatIsInTheWayStays(t *testing.T) {
	for name, left := range map[string]int{
		"00000000.safetensors": 3, "00000001.safetensors": 3, "00000000.safetensors.partial": 4, // of the earlier one
		"00000004.safetensors": 5, "00000004.safetensors.partial": 5, // of the new one, which is longer by then
	} {
		root := t.TempDir()
		must(t, exportTo(t, root, 3, false, "cam"))
		path := filepath.Join(root, "cam", name)
		putFile(t, path, []byte("mine"))
		err := exportTo(t, root, 9, false, "cam")
		if err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: %v", name, err)
		}
		content, _ := os.ReadFile(path)
		entries, _ := os.ReadDir(root + "/cam")
		if string(content) != "mine" || len(entries) != left {
			t.Errorf("%s holds %q, among %v", name, content, entries)
		}
	}
}

func TestOneExportAtATimeWritesAStream(t *testing.T) {
	root, route := t.TempDir(), Route{Folder: "cam"}
	first, err := OpenFolder(root, []Route{route}, 0)
	must(t, err)
	second, err := OpenFolder(root, []Route{route}, 0)
	must(t, err)
	defer second.Close()
	must(t, first.Send(route, wire.Message{JSON: true, Body: wire.Body{Data: exportBody(t, metadataOf("cam", 0), true)}}))
	for _, err := range []error{second.Send(route, wire.Message{}), exportTo(t, root, 1, false, "cam/a")} {
		if err == nil || !strings.Contains(err.Error(), "another export") {
			t.Errorf("got %v", err)
		}
	}
	must(t, exportTo(t, root, 1, false, "door"))
	wantFiles(t, root, "cam/00000000.json", "door/00000000.safetensors")
	first.Close()
	must(t, exportTo(t, root, 1, false, "cam"))
}

func TestAFileThatIsCutAnywhereIsKnownAsPartial(t *testing.T) {
	for _, isJSON := range []bool{false, true} {
		body := exportBody(t, metadataOf("cam", 7), isJSON)
		for cut := range body {
			if _, isOurs := inspectExported(exportName{7, isJSON, true}, bytes.NewReader(body[:cut])); !isOurs {
				t.Errorf("%q is not known", body[:cut])
			}
		}
	}
}

func FuzzOnlyAFileWithOurMetadataIsAnExports(f *testing.F) {
	f.Add(exportBody(f, metadataOf("cam", 7), false), false)
	f.Add(exportBody(f, metadataOf("cam", 7), true), true)
	f.Fuzz(func(t *testing.T, content []byte, isJSON bool) {
		_, isOurs := inspectExported(exportName{seq: 7, isJSON: isJSON}, bytes.NewReader(content))
		if isOurs && !bytes.Contains(content, []byte(":7,")) {
			t.Errorf("%q is taken for ours", content)
		}
	})
}
