package catalog

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// tree makes files, and links written as "name -> target", in a folder whose name looks like a pattern.
func tree(t testing.TB, files ...string) string {
	folder := filepath.Join(t.TempDir(), "set [1] {a,b}")
	for _, file := range files {
		name, target, isLink := strings.Cut(file, " -> ")
		path := filepath.Join(folder, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		if isLink {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, nil, 0o600))
		}
	}
	return folder
}

func glob(folder string, patterns, classes []string) (*Catalog, error) {
	return Source{Folder: folder, Files: patterns, Classes: classes, ClassFrom: "parent"}.List()
}

var sampleTree = []string{
	"v/a.mp4", "v/cat/b.mp4", "v/cat/._b.mp4", "v/dog/c.avi", "v/.old/d.mp4",
	"v/alias -> cat", "v/cat/up -> ..", "v/self -> self",
	"clips [2024]/e.mp4", "clips 2/f.mp4", "{x,y}/g.mp4", "odd[/h.mp4", "takes/clip [7].mp4", "takes/caf\xe9.mp4",
	"links/far -> ../v/dog", "links/gone.avi -> nowhere", "links/near.avi -> ../v/a.mp4",
}

func TestGlob(t *testing.T) {
	folder := tree(t, sampleTree...)
	must(t, syscall.Mkfifo(folder+"/takes/pipe.mp4", 0o600))
	t.Setenv("HOME", folder)
	const (
		checkSpelling = "; check its spelling and letter case"
		tooMany       = "has too many {a,b} choices; use * or [..] for some"
		unpaired      = `has a bracket or a brace that is not paired; put \ before one that is part of a name`
	)
	for patterns, want := range map[string]string{
		"v/**/*.mp4":                  "v/a.mp4|v/cat/b.mp4",
		"./v/**/**/*.{avi,m{p4,kv}}":  "v/a.mp4|v/cat/b.mp4|v/dog/c.avi",
		"v/dog/**":                    "v/dog/c.avi",
		"v/[!ac]??/*|v/dog/c.avi":     "v/dog/c.avi",
		"v/alias/*.mp4":               "v/alias/b.mp4",
		"v/.*/*|v/cat/._*":            "v/.old/d.mp4|v/cat/._b.mp4",
		"{v/dog,odd[}/*":              "odd[/h.mp4|v/dog/c.avi",
		"clips [2024]/*":              "clips [2024]/e.mp4",
		"clips [0-9]/*":               "clips 2/f.mp4",
		"{x,y}/*.{mp4,avi}":           "{x,y}/g.mp4",
		"links/**/*.avi":              "links/far/c.avi|links/gone.avi|links/near.avi",
		"../set*/v/a.mp4":             "../set [1] {a,b}/v/a.mp4",
		"~/v/a.mp4|v/a.mp4":           folder + "/v/a.mp4",
		folder + "/v/a.mp?":           folder + "/v/a.mp4",
		"v/":                          `pattern 1 of files matches only folders; add /**/*.mp4`,
		".":                           `pattern 1 of files matches only folders; add /**/*.mp4`,
		"v/cat/[!a]*":                 "v/cat/b.mp4",
		"*/clip [7].mp4":              "takes/clip [7].mp4",
		"takes/*":                     "takes/caf\xe9.mp4|takes/clip [7].mp4",
		"v/*.{mp4":                    `pattern 1 of files ` + unpaired,
		"v/a.mp4|v/a.mp4/*":           `pattern 2 of files matches no file in ` + folder + checkSpelling,
		"{,}{,}{,}{,}{,}{,}{,}{,}{,}": `pattern 1 of files ` + tooMany,
	} {
		var got []string
		if c, err := glob(folder, strings.Split(patterns, "|"), nil); err != nil {
			got = []string{err.Error()}
		} else {
			for _, e := range c.Entries {
				got = append(got, e.Name)
				_, err := os.Lstat(e.Path)
				must(t, err)
			}
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%s: got %q, want %s", patterns, got, want)
		}
	}
}

func TestGlobLabels(t *testing.T) {
	t.Chdir(tree(t, "cat/a.mp4", "dog/b.mp4"))
	c, err := glob(".", []string{"*/*"}, nil)
	must(t, err)
	if got := describe(c); got != "cat/a.mp4 cat=0 0-0|dog/b.mp4 dog=1 0-0" {
		t.Error(got)
	}
	t.Chdir("cat")
	if _, err := glob(".", []string{"*"}, []string{"cats"}); !strings.Contains(fmt.Sprint(err), `class "cat" of "a.mp4"`) {
		t.Error(err)
	}
}

func TestGlobVisitsFoldersOnce(t *testing.T) {
	files := []string{"30/a.mp4"}
	for i := range 30 { // 2^30 routes
		files = append(files, fmt.Sprintf("%d/a -> ../%d", i, i+1), fmt.Sprintf("%d/b -> ../%d", i, i+1))
	}
	c, err := glob(tree(t, files...), []string{"0/**/*/**/*/**/*/**/*.mp4"}, nil)
	must(t, err)
	if len(c.Entries) != 1 {
		t.Error(describe(c))
	}
}

func TestUnreadableFolder(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root reads every folder")
	}
	folder := tree(t, "cat/a.mp4")
	must(t, os.Mkdir(filepath.Join(folder, "dog"), 0))
	if _, err := glob(folder, []string{"**/*.mp4"}, nil); !strings.Contains(fmt.Sprint(err), "dog: permission denied") {
		t.Error(err)
	}
}

func FuzzGlob(f *testing.F) {
	folder := tree(f, sampleTree...)
	for _, pattern := range []string{"v/**/*.{mp4,avi}", "clips [2024]/*", `{a,{b,\}}}/[!x]?`, "**/**"} {
		f.Add(pattern)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		if strings.Count(pattern, ".") > 1 {
			t.Skip("may leave the folder")
		}
		c, err := glob(folder, []string{"./" + pattern}, nil)
		if err != nil {
			return
		}
		previous := ""
		for _, e := range c.Entries {
			if _, err := os.Lstat(e.Path); err != nil || e.Name <= previous || c.Classes[e.Label] != e.Class {
				t.Fatalf("%+v: %v", e, err)
			}
			previous = e.Name
		}
	})
}
