package catalog

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/streamd-io/streamd/internal/textfile"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(text string, classes ...string) (*Catalog, error) {
	return parseWith(Source{Classes: classes}, text)
}

func parseWith(s Source, text string) (*Catalog, error) {
	s.Manifest.File, s.Manifest.Root = "m.csv", cmp.Or(s.Manifest.Root, "/data")
	given, err := s.givenClasses()
	if err != nil {
		return nil, err
	}
	return s.parseManifest(textfile.WithLF([]byte(text)), &labeller{given: given, multi: s.MultiLabel})
}

func read(path string) (*Catalog, error) { return Source{Manifest: Manifest{File: path}}.List() }

func describe(c *Catalog) string {
	var rows []string
	for _, e := range c.Entries {
		rows = append(rows, fmt.Sprintf("%s %s=%d %v-%v", e.Name, e.Class, e.Label, e.Start.Seconds(), e.End.Seconds()))
	}
	return strings.Join(rows, "|")
}

const (
	body   = "v/a.mp4,dog,1.5,90.5\nb.mp4,cat,,\n"
	header = "path,label,start,end\n"

	jsonLines = `{"video": "v\/a.mp4", "label": "dog", "start": 1.5, "end": "1:30.5"}` + "\n" +
		`{"label": "cat", "video": "b.mp4", "end": null, "more": {"a": [1]}}` + "\n"
	wideBody = "0,90.5,7,\"a,\nb\",dog,v/a.mp4,1.5,z\n1,,8,,cat,b.mp4\n"
)

func spellings() map[string]string {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(header + body)
	semicolons := strings.NewReplacer(",", ";", "1.5", "1,500", ".5", ",5").Replace
	return map[string]string{
		"plain":            header + body,
		"no header":        body,
		"semicolons":       semicolons(header + body),
		"bare semicolons":  semicolons(body),
		"tabs":             strings.ReplaceAll(body, ",", "\t"),
		"byte-order mark":  "\ufeff" + body,
		"UTF-16":           utf16,
		"CRLF":             strings.ReplaceAll(header+body, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(header+body, "\n", "\r"),
		"sep line":         "sep=;\r\n" + semicolons(body),
		"empty rows":       "\n,,,\n" + header + " \n" + body + ",,,\n",
		"empty columns":    strings.ReplaceAll(header+body, "\n", ",,\n"),
		"spaces":           strings.ReplaceAll(header+body, ",", "\u00a0, "),
		"title":            "Videos\nExported from clips.xlsx\nDate,12/03/2024\n\n" + header + body,
		"title with comma": "Cats, dogs, and more\n" + semicolons(header+body),
		"synonyms":         "File Name,CLASS,Start (s),end_time\n" + body,
		"other columns":    ",end,id,gender,label,path,start,x-label\n" + wideBody,
		"Kinetics' times":  "video_path,label,time_start,time_end\n" + body,
		"joined files":     header + strings.Replace(body, "\n", "\n\ufeff"+header, 1),
		"spaced":           "path label start end\nv/a.mp4 dog 1.5 90.5\nb.mp4 cat\n",
		"JSON":             "[\n" + strings.Replace(jsonLines, "\n", ",\n", 1) + "]\n",
		"JSON Lines":       "\ufeff" + jsonLines + "\n",
		"clock, Windows":   ".\\v\\a.mp4,dog,0:01.5,00:01:30.5\nb.mp4,cat",
	}
}

func TestSpellingsGiveOneDataset(t *testing.T) {
	for name, text := range spellings() {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "m.csv")
			must(t, os.WriteFile(path, []byte(text), 0o600))
			c, err := read(path)
			must(t, err)
			if got := describe(c); got != "v/a.mp4 dog=1 1.5-90.5|b.mp4 cat=0 0-0" {
				t.Error(got)
			}
		})
	}
}

func TestRowsAndLabels(t *testing.T) {
	for _, test := range []struct{ text, given, want, classes string }{
		{"a.mp4\na.mp4", "", "a.mp4 =-1 0-0|a.mp4 =-1 0-0", ""},
		{"\"a, b.mp4\",\"x;y\"", "", "a, b.mp4 x;y=0 0-0", "x;y"},
		{"a, b.mp4;x", "", "a, b.mp4 x=0 0-0", "x"},
		{"./file,class\nvideo.mp4,label", "", "file class=0 0-0|video.mp4 label=1 0-0", "class label"},
		{"a.mp4\t\t2", "", "a.mp4 =-1 2-0", ""},
		{"a.mp4,a\nb.mp4,B", "", "a.mp4 a=1 0-0|b.mp4 B=0 0-0", "B a"},
		{"a.mp4,03\nb.mp4,1.0", "", "a.mp4 3=3 0-0|b.mp4 1=1 0-0", "0 1 2 3"},
		{"a.mp4,-1\nb.mp4,3\nc.mp4,2.0\nd.mp4,0", "", "a.mp4 =-1 0-0|b.mp4 3=3 0-0|c.mp4 2=2 0-0|d.mp4 0=0 0-0", "0 1 2 3"},
		{"a.mp4,-1.0\nb.mp4,cat", "", "a.mp4 =-1 0-0|b.mp4 cat=0 0-0", "cat"},
		{"a.mp4 -1\nb.mp4 -1", "", "a.mp4 =-1 0-0|b.mp4 =-1 0-0", ""},
		{"a.mp4,-1\nb.mp4,1", "-1 1", "a.mp4 -1=0 0-0|b.mp4 1=1 0-0", "-1 1"},
		{"a.mp4,1\nb.mp4,-1", "dog cat", "a.mp4 cat=1 0-0|b.mp4 =-1 0-0", "dog cat"},
		{"a.mp4,1984\nb.mp4,cat", "cat 1984", "a.mp4 1984=1 0-0|b.mp4 cat=0 0-0", "cat 1984"},
		{"air drumming/a  b.mp4  1 \nc.mp4 0", "", "air drumming/a  b.mp4 1=1 0-0|c.mp4 0=0 0-0", "0 1"},
		{"\"a b.mp4\" x\nc.mp4 \"y\"", "", "a b.mp4 x=0 0-0|c.mp4 y=1 0-0", "x y"},
		{"my clip.mp4\na.mp4 copy.mp4", "", "my clip.mp4 =-1 0-0|a.mp4 copy.mp4 =-1 0-0", ""},
		{"[[a]].mp4", "", "[[a]].mp4 =-1 0-0", ""},
		{"a.mp4,cat", "dog cat", "a.mp4 cat=1 0-0", "dog cat"},
		{"a.mp4,7.0", "9 7", "a.mp4 7=1 0-0", "9 7"},
	} {
		c, err := parse(test.text, strings.Fields(test.given)...)
		if err != nil {
			t.Errorf("%q: %v", test.text, err)
		} else if describe(c) != test.want || !slices.Equal(c.Classes, strings.Fields(test.classes)) {
			t.Errorf("%q: got %s with classes %q", test.text, describe(c), c.Classes)
		}
	}
}

var mistakes = map[string]string{
	"":                                       "1: no video",
	"\n" + header:                            "2: no video",
	"PK\x03\x04":                             "1: this is a workbook",
	"a.mp4,cat\rb\xe9.mp4,cat":               "2: the text is not UTF-8",
	"My videos\n" + body:                     `1: the path "My videos" does not look like a file`,
	"sep=;\na.mp4;cat\nTotal;1":              `3: the path "Total" does not`,
	"Videos\na.mp4,cat":                      `1: the path "Videos" does not look`,
	"a.mp4,cat\n" + header:                   "2: this header is below",
	"cat,a.xyz\nlabel,path\ncat,b.mp4":       "1: a video is listed above",
	header + body + "label,path":             "4: this header",
	"path,lable\na.mp4,cat":                  `1: the column "lable" is unknown; name it label`,
	"path,StartFrame\na.mp4,1":               `1: the column "StartFrame" is unknown`,
	"path,edn\na.mp4,1":                      `1: the column "edn" is unknown`,
	"path,start,duration\na.mp4,1,2":         `1: the column "duration" is not read`,
	"path,label,Class\n":                     `1: the columns "label" and "Class" both`,
	"youtube_id,label\nabc,cat":              `1: the header "youtube_id,label" has no path`,
	"a.mp4,cat\nv/a.mp4 3":                   `2: the path "v/a.mp4 3" holds several columns`,
	"a.mp4 0\nb.mp4 1 3 7":                   `2: the label "1 3 7" is several values; set multi_label`,
	"b.mp4 1,3,7":                            `1: the label "1,3,7" is several values; set multi_label`,
	"b.mp4,1 3 7":                            `1: the label "1 3 7" is several values; set multi_label`,
	`{"path": "b.mp4", "label": [1, 0]}`:     `1: the label "[1,0]" is several values; set multi_label`,
	"b.mp4,c092 11.90 21.20;c147 0.00 12.60": `1: the label "c092 11.90 21.20;c147 0.00 12.60" is several`,
	"a.mp4,0\nb.mp4,1\nc.mp4,cat":            `3: the label "cat" and "0" on line 1 mix numbers and names`,
	"a.mp4 1\nb.mp4 2": `2: the class "2" of "b.mp4" is not among the classes; ` +
		`they count from 0 to 1; if the labels count from 1`,
	"path,labels\na.mp4,cat": `1: the column "labels" is unknown`,
	"[]":                     "1: no video",
	"[{\"path\": \"a.mp4\"},\n\n{\"path\": \"b": "3: the JSON is cut short",
	"[{\"path\": \"a.mp4\"}\n":                  "2: the JSON is cut short",
	"{\"path\": \"a.mp4\"}\n{'path': 1}":        "2: this row is not valid JSON",
	"{\"path\": \"a.mp4\"}\n{\"x\": 1}":         `2: the path "" is empty`,
	`["a.mp4"]`:                                 "1: this is not one video's object",
	"rtsp://camera/a.mp4":                       `1: the path "rtsp://camera/a.mp4" is on a Windows drive`,
	"cat,a.mp4":                                 `1: the label "a.mp4" looks like a file`,
	"a.mp4,1.5,3":                               `1: the label "1.5" looks like a time`,
	"a.mp4,#N/A":                                `1: the label "#N/A" is the error`,
	"a.mp4\nb.mp4,cat":                          `1: "a.mp4" has no label, but line 2`,
	header + ",cat":                             `2: the path "" is empty`,
	`C:\v\a.mp4`:                                `1: the path "C:\\v\\a.mp4" is on a Windows drive`,
	"a.mp4,cat\n\"b.mp4,cat\nc.mp4,cat":         "2: a quote",
	"a.mp4,cat,1,5,2,5":                         `1: "2" is in column 5`,
	"a.mp4,cat,2,2":                             `1: the end "2" is not after`,
	"a.mp4,cat,-1":                              `1: the start "-1" is negative`,
	"a.mp4,cat,NaN":                             `1: the start "NaN" is not a time`,
	"a.mp4,cat,1:75":                            `1: the start "1:75" is not a time`,
	"a.mp4,cat,0,1e999":                         `1: the end "1e999" is more than`,
	`a.mp4,cat,"1,500"`:                         `1: the start "1,500" has a comma`,
	"a.mp4,cat\nb.mp4,dgo\nc.mp4,dgo": "2: the class \"dgo\" of \"b.mp4\" is not among the classes; " +
		"did you mean \"dog\"?",
}

func TestMistakesNameLineAndCause(t *testing.T) {
	for text, want := range mistakes {
		_, err := parse(text, "cat", "dog")
		if err == nil || !strings.HasPrefix(err.Error(), "m.csv:"+want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q: got %v, want only %s", text, err, want)
		}
	}
}

func TestAColumnThatMayHoldARoleIsNeverIgnored(t *testing.T) {
	for role, headings := range map[string]string{
		"label": "classes class_name ClassID label_id category target action action_type",
		"start": "begin from from_s BeginTime time_from start_ms",
		"end":   "stop to stop_time time_to_secs end_frame",
	} {
		for heading := range strings.FieldsSeq(headings) {
			if _, err := parse("path," + heading + "\na.mp4,1"); !strings.Contains(fmt.Sprint(err), "name it "+role) {
				t.Errorf("%s: got %v", heading, err)
			}
		}
	}
	_, err := parse("path,split,total,from_camera,time\na.mp4,train,1,2,3")
	must(t, err)
	for _, unknown := range []string{"clip,category", "clip_path", "Videos\nclip,category"} {
		if c, err := parse(unknown + "\na.mp4,cat"); err == nil {
			t.Errorf("%s: got %s", unknown, describe(c))
		}
	}
}

func TestLimits(t *testing.T) {
	for _, test := range []struct {
		text, want string
		count      int
	}{
		{strings.Repeat("a", maxPathBytes) + ".mp4", "longer than 4096", 1},
		{"a.mp4," + strings.Repeat("é", maxClassBytes), "longer than 256", 1},
		{strings.Repeat("a", maxRowBytes), "longer than 4 MiB", 1},
		{strings.Repeat("a.mp4,cat,x\n", 50), "not a time", maxMistakes},
	} {
		_, err := parse(test.text)
		if got := fmt.Sprint(err); strings.Count(got, test.want) != test.count || len(got) > 200*test.count {
			t.Errorf("got %.500s, want %d of %q", got, test.count, test.want)
		}
	}
}

func TestManifestFile(t *testing.T) {
	folder := t.TempDir()
	t.Chdir(folder)
	t.Setenv("HOME", "/home/me")
	must(t, os.WriteFile("m.csv", []byte("path\n\na.mp4\n/b.mp4\n~/c.mp4\n"), 0o600))
	c, err := read("m.csv")
	must(t, err)
	for i, want := range []string{filepath.Join(folder, "a.mp4"), "/b.mp4", "/home/me/c.mp4"} {
		if e := c.Entries[i]; e.Path != want || e.Line != i+3 {
			t.Errorf("got %+v, want %s", e, want)
		}
	}
	must(t, os.Truncate("m.csv", maxManifestBytes+1))
	if _, err := read("m.csv"); !strings.Contains(fmt.Sprint(err), "larger than 256 MiB") {
		t.Error(err)
	}
}

func FuzzManifest(f *testing.F) {
	for _, text := range spellings() {
		f.Add(text, "", "", false)
	}
	for text := range mistakes {
		f.Add(text, "", "", true)
	}
	for _, test := range shipped {
		f.Add(test.text, test.Manifest.Path, test.Manifest.Label, test.MultiLabel)
	}
	f.Fuzz(func(t *testing.T, text, path, label string, multi bool) {
		if CheckTemplate(path) != nil || CheckTemplate(label) != nil {
			return
		}
		c, err := parseWith(Source{Manifest: Manifest{Path: path, Label: label}, MultiLabel: multi}, text)
		if err != nil {
			lines := strings.Split(err.Error(), "\n")
			lacksPlace := func(line string) bool { return !strings.HasPrefix(line, "m.csv:") }
			if len(lines) > maxMistakes || slices.ContainsFunc(lines, lacksPlace) {
				t.Fatal(err)
			}
			return
		}
		line := 1
		for row, e := range c.Entries {
			timed := e.Start >= 0 && e.Start <= maxSeconds*time.Second && (e.End == 0 || e.End > e.Start)
			labelled := e.Label == -1 && e.Class == "" || !multi && c.Classes[e.Label] == e.Class
			for i, label := range e.Labels {
				labelled = labelled && multi && label < len(c.Classes) && (i == 0 || label > e.Labels[i-1])
			}
			if !timed || !labelled || e.Line < line || e.Row != row || e.Name == "" || len(e.Columns.Map()) > maxColumns {
				t.Fatalf("%+v", e)
			}
			line = e.Line
		}
	})
}

func TestAboveALinkedFolderLiesItsTargetsParent(t *testing.T) {
	root := t.TempDir()
	must(t, os.MkdirAll(root+"/real/lists", 0o700))
	must(t, os.Symlink("real/lists", root+"/link"))
	must(t, os.WriteFile(root+"/real/a.mp4", nil, 0o600))
	must(t, os.WriteFile(root+"/link/m.csv", []byte("../a.mp4"), 0o600))
	listed, err := read(root + "/link/m.csv")
	must(t, err)
	matched, err := glob(root+"/link", []string{"../*.mp4"}, nil)
	must(t, err)
	for _, c := range []*Catalog{listed, matched} {
		_, err = os.Stat(c.Entries[0].Path)
		must(t, err)
	}
}
