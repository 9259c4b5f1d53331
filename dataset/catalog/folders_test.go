package catalog

import (
	"strings"
	"testing"
)

func TestAnExtensionMatchesInAnyCase(t *testing.T) {
	folder := tree(t, "v/a.mp4", "v/C.MP4", "v/d.Avi", "v/x.A.mp4", "v/x.a.mp4", "w/e.mp4", "w/e.MP4", "W/f.mp4")
	const mp4 = "v/C.MP4 v/a.mp4 v/x.A.mp4 v/x.a.mp4"
	const all = "v/C.MP4 v/a.mp4 v/d.Avi v/x.A.mp4 v/x.a.mp4"
	for pattern, want := range map[string]string{
		"v/*.mp4": mp4, "v/**/*.MP4": mp4, "v/*.{mp4,MP4}": mp4, "v/*.mp[4g]": mp4, "v/*.[l-m]p?": mp4, "v/*mp4": mp4,
		"v/*.mp*": mp4, "v/*.m{p4,kv}": mp4, "v/*.{mp4,avi}": all, "v/{*.mp4,*.avi}": all, "v/*{.mp4,.avi}": all,
		"{v/*.mp4,v/*.avi}": all, "v/*.A.mp4": "v/x.A.mp4", "v/x.A*": "v/x.A.mp4", "?/C.mp4": "v/C.MP4",
		"w/e.mp4": "w/e.mp4", "w/*.mp4": "w/e.MP4 w/e.mp4",
	} {
		c, err := glob(folder, []string{pattern}, nil)
		must(t, err)
		var got []string
		for _, e := range c.Entries {
			got = append(got, e.Name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s", pattern, got)
		}
	}
}

func TestWhichFolderIsTheClass(t *testing.T) {
	folder := tree(t, "v/run/s1/a.mp4", "v/walk/s1/b.mp4", "v/walk/s2/c.mp4", "train/cat/a.mp4", "more/cat/b.mp4",
		"n/-1/a.mp4", "n/10/b.mp4", "n/2/c.mp4", "mix/2/a.mp4", "mix/other/b.mp4", "days/20240101/a.mp4",
		"train/run/s1/a.mp4", "more/walk/s1/b.mp4")
	for _, test := range []struct{ files, from, want string }{
		{"v/**/*.mp4", "", `different folders named "s1"; set class_from: top`},
		{"v/run/s1/* v/walk/s1/*", "", "set class_from"},
		{"v/run/*/* v/walk/*/*", "", "set class_from: top with one pattern for both"},
		{"v/{run,walk}/*/*", "", "set class_from: top to"},
		{"train/run/*/* more/walk/*/*", "", "set class_from"},
		{"train/*/*/* more/*/*/*", "", "set class_from"},
		{"{train,more}/*/*.mp4", "", "set class_from"},
		{"train/cat/* more/cat/*", "", "more/cat/b.mp4 cat=0 0-0|train/cat/a.mp4 cat=0 0-0"},
		{"v/**/*.mp4", "top", "v/run/s1/a.mp4 run=0 0-0|v/walk/s1/b.mp4 walk=1 0-0|v/walk/s2/c.mp4 walk=1 0-0"},
		{folder + "/v/{run,x}/*/*", "top", "a.mp4 run=0 0-0"},
		{"v/*/s1/*", "parent", "v/run/s1/a.mp4 s1=0 0-0|v/walk/s1/b.mp4 s1=0 0-0"},
		{"v/*/s1/*", "none", "v/run/s1/a.mp4 =-1 0-0|v/walk/s1/b.mp4 =-1 0-0"},
		{"t*/*/*.mp4", "top", "train/cat/a.mp4 train=0 0-0"},
		{"train/cat/*", "top", `"train/cat/a.mp4" is in no folder below`},
		{"train/*/* more/*/*", "", "more/cat/b.mp4 cat=0 0-0|train/cat/a.mp4 cat=0 0-0"},
		{"n/*/*", "", "n/-1/a.mp4 =-1 0-0|n/10/b.mp4 10=10 0-0|n/2/c.mp4 2=2 0-0"},
		{"mix/*/*", "", "mix numbers and names"},
		{"days/*/*", "", "days/20240101/a.mp4 20240101=0 0-0"},
	} {
		files := strings.Fields(test.files)
		if strings.HasPrefix(test.files, "/") {
			files = []string{test.files}
		}
		c, err := Source{Folder: folder, Files: files, ClassFrom: test.from}.List()
		if err != nil && !strings.Contains(err.Error(), test.want) ||
			err == nil && !strings.HasSuffix(describe(c), test.want) {
			t.Errorf("%s with %q: got %+v, %v", test.files, test.from, c, err)
		}
	}
}
