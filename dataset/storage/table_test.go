package storage

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

func TestMembersAreFoundByTheirNames(t *testing.T) {
	long := strings.Repeat("é long folder/", 20) + "a #1.mp4"
	files := map[string][]byte{long: noise(513), "./b.mp4": noise(40_000), "empty": {}}
	for _, format := range []tar.Format{tar.FormatPAX, tar.FormatGNU} {
		archive := testmedia.Tar(t, format, files)
		server, store := testmedia.NewFileServer(t, map[string][]byte{"0.tar": archive}), newStore()
		for _, root := range []string{testmedia.WriteFile(t, "0.tar", archive), server.URL + "/0.tar"} {
			for name, want := range files {
				if got, err := readAll(t, store, Join(root, name)); err != nil || !bytes.Equal(got, want) {
					t.Errorf("%s in %s: %d bytes, %v", name, root, len(got), err)
				}
			}
		}
		if requests, _ := server.Count(); requests != 4 { // the archive, its table, and two members
			t.Errorf("%d requests", requests)
		}
	}
}

// oddArchive has links, and a name twice.
func oddArchive(t testing.TB) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, header := range []tar.Header{
		{Name: "v/a", Size: 3}, {Name: "twice", Size: 3}, {Name: "./twice", Size: 3},
		{Name: "v/a", Typeflag: tar.TypeLink, Linkname: "v/a"}, {Name: "hard", Typeflag: tar.TypeLink, Linkname: "./v/a"},
		{Name: "w/soft", Typeflag: tar.TypeSymlink, Linkname: "../hard"}, {Name: "v/", Typeflag: tar.TypeDir},
		{Name: "out", Typeflag: tar.TypeSymlink, Linkname: "/v/a"},
		{Name: "loop", Typeflag: tar.TypeSymlink, Linkname: "loop"},
	} {
		err := w.WriteHeader(&header)
		if _, _ = w.Write([]byte("abc")[:header.Size]); err != nil {
			t.Fatal(err)
		}
	}
	_ = w.Close()
	return archive.Bytes()
}

func TestOddMembersWorkOrGetTheirCause(t *testing.T) {
	path := testmedia.WriteFile(t, "0.tar", oddArchive(t))
	for name, want := range map[string]string{
		"v/a": "abc", "hard": "abc", "w/soft": "abc", "twice": "two members of this name", "out": "link to no file",
		"loop": "link to no file", "v": "no such member", "": "name a video in it",
	} {
		if got, err := readAll(t, newStore(), path+"/"+name); !strings.Contains(fmt.Sprint(string(got), err), want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestAnArchiveThatIsCutAnywhereIsRefused(t *testing.T) {
	archive := testmedia.Tar(t, tar.FormatGNU, map[string][]byte{"a": noise(1024), strings.Repeat("b", 200): noise(700)})
	for size := 0; size < len(archive)-blockBytes; size += 128 {
		_, err := readTable(t.Context(), bytes.NewReader(archive[:size]))
		if !strings.Contains(fmt.Sprint(err), "cut short") {
			t.Errorf("%d of %d bytes: %v", size, len(archive), err)
		}
	}
}

func TestAMemberChangesWithItsArchive(t *testing.T) {
	path := testmedia.WriteFile(t, "0.tar", oddArchive(t))
	f, err := newStore().Stat(t.Context(), path+"/v/a")
	if err := errors.Join(err, f.CheckUnchanged(), os.Truncate(path, 100)); err != nil {
		t.Fatal(err)
	}
	if err := f.CheckUnchanged(); !errors.Is(err, ErrChanged) {
		t.Errorf("got %v", err)
	}
}

func FuzzTable(f *testing.F) {
	f.Add(oddArchive(f))
	f.Add(testmedia.Tar(f, tar.FormatPAX, map[string][]byte{"é": {1}}))
	f.Fuzz(func(t *testing.T, archive []byte) {
		members, _ := readTable(t.Context(), bytes.NewReader(archive))
		for name, m := range members {
			if m.Offset < 0 || m.Size < 0 || m.Offset+m.Size > int64(len(archive)) {
				t.Errorf("%q lies outside the archive: %+v", name, m)
			}
		}
	})
}
