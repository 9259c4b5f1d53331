package catalog

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	kinetics = "label,youtube_id,time_start,time_end,split\nzumba,-3B3,59,69,val\n\"air drumming\",_dbc,0,10,val\n"
	ucf      = "1 ApplyEyeMakeup\r\n2 ApplyLipstick\r\n3 Archery\r\n"
	charades = "id,script,actions,length\nA1,\"Sits, then\nstands\"," +
		"c002 11.90 21.20;c000 0.00 12.60;c002 22.0 23.0,24.8\nB2,,,9\n"
)

// shipped has files in the forms that datasets come with. What is wanted is the start of an error, or the entries.
var shipped = map[string]struct {
	Source
	text, classes, want string
}{
	"Kinetics, trimmed": {
		Source{Manifest: Manifest{Path: "{label}/{youtube_id}_{time_start:06d}_{time_end:06d}.mp4"}}, kinetics, "",
		"zumba/-3B3_000059_000069.mp4 zumba=1 0-0 map[split:val time_end:69 time_start:59 youtube_id:-3B3]|" +
			"air drumming/_dbc_000000_000010.mp4 air drumming=0 0-0 map[split:val time_end:10 time_start:0 youtube_id:_dbc]",
	},
	"Kinetics, whole": {
		Source{Manifest: Manifest{Path: "{youtube_id}.mp4", Start: "time_start", End: "TIME_END"}}, kinetics,
		"id,name\n0,abseiling\n1,air drumming\n2,zumba\n",
		"-3B3.mp4 zumba=2 59-69 map[split:val youtube_id:-3B3]|_dbc.mp4 air drumming=1 0-10 map[split:val youtube_id:_dbc]",
	},
	"Kinetics, no columns named": {Source{}, kinetics, "", "m.csv:1: the header"},
	"UCF101, training": {
		Source{}, "ApplyEyeMakeup/a.avi 1\r\nArchery/b.avi 3\r\n", ucf,
		"ApplyEyeMakeup/a.avi ApplyEyeMakeup=0 0-0|Archery/b.avi Archery=2 0-0",
	},
	"UCF101, test":      {Source{ClassFrom: "parent"}, "Archery/b.avi\r\n", ucf, "Archery/b.avi Archery=2 0-0"},
	"UCF101, from zero": {Source{}, "a.avi 1\nb.avi 0", ucf, `m.csv:2: the class "0" of "b.avi" is not among`},
	"top folder":        {Source{ClassFrom: "top"}, "run/s1/a.mp4 7", "", "run/s1/a.mp4 run=0 0-0"},
	"Something-Something": {
		Source{Manifest: Manifest{Path: "{id}.webm", Label: "template"}},
		"[\n" + `{"id":"78","label":"holding a pen","template":"Holding [something]","placeholders":["a pen"]}` + "\n]",
		`{"Holding something":"1", "Pushing something, so it falls":"0"}`,
		`78.webm Holding something=1 0-0 map[id:78 label:holding a pen placeholders:["a pen"]]`,
	},
	"Something-Something's answers": {
		Source{Manifest: Manifest{Path: "{1}.webm", Label: "2"}}, "78;Pushing something, so it falls\n9;Holding\n", "",
		"78.webm Pushing something, so it falls=1 0-0 map[1:78]|9.webm Holding=0 0-0 map[1:9]",
	},
	"frame counts": {
		Source{Manifest: Manifest{Path: "{1}.mp4", Label: "3"}}, "v/a 300 2\nv/b 20 0", "",
		"v/a.mp4 2=2 0-0 map[1:v/a 2:300]|v/b.mp4 0=0 0-0 map[1:v/b 2:20]",
	},
	"frame counts, no label named": {
		Source{Manifest: Manifest{Path: "{1}.mp4"}}, "v/a 300 2", "",
		`m.csv:1: the label "300 2" is several`,
	},
	"several labels from a column on": {
		Source{Manifest: Manifest{Path: "{1}.mp4", Label: "3"}, MultiLabel: true}, "a 300 2 5", "",
		"a.mp4 [2 5] 0-0 map[1:a 2:300]",
	},
	"several labels below a header": {Source{MultiLabel: true}, "path label\nb.mp4 1 3 7", "", "b.mp4 [1 3 7] 0-0"},
	"label first":                   {Source{Manifest: Manifest{Path: "2", Label: "1"}}, "1 a.mp4", "", "a.mp4 1=1 0-0"},
	"spaced times": {
		Source{Manifest: Manifest{Label: "2", Start: "3", End: "4"}}, "b.mp4 1 3 7", "", "b.mp4 1=1 3-7",
	},
	"mmaction's several labels": {
		Source{MultiLabel: true}, "a.mp4\nb.mp4 7 3 1 3\nc.mp4 -1\nd.mp4 2,0", "",
		"a.mp4 [] 0-0|b.mp4 [1 3 7] 0-0|c.mp4 [] 0-0|d.mp4 [0 2] 0-0",
	},
	"several labels in columns": {Source{MultiLabel: true}, "b.mp4,1,3,7", "", "b.mp4 [1 3 7] 0-0"},
	"several names": {
		Source{MultiLabel: true},
		"path,label\na.mp4,sit down; run\nb.mp4,\"['run', 'eat']\"\nc.mp4,\"eat, run\"\nd.mp4,eat|run", "",
		"a.mp4 [1 2] 0-0|b.mp4 [0 1] 0-0|c.mp4 [0 1] 0-0|d.mp4 [0 1] 0-0",
	},
	"several known names": {
		Source{MultiLabel: true}, "path,label\na.mp4,run eat\nb.mp4,\"sit, down\"", "eat\nrun\nsit, down",
		"a.mp4 [0 1] 0-0|b.mp4 [2] 0-0",
	},
	"Charades": {
		Source{Manifest: Manifest{Path: "{id}.mp4", Label: "actions"}, MultiLabel: true}, charades,
		"c000 Holding clothes\nc001 Closing a door\nc002 Sitting\n",
		"A1.mp4 [0 2] 0-0 map[id:A1 length:24.8 script:Sits, then\nstands]|B2.mp4 [] 0-0 map[id:B2 length:9 script:]",
	},
	"JSON Lines": {
		Source{Manifest: Manifest{Label: "tags"}, MultiLabel: true},
		`{"video": "a.mp4", "tags": ["x, y", "z"], "caption": " \u00e9 "}` + "\n" + `{"video": "b.mp4", "start": 2}`, "",
		"a.mp4 [0 1] 0-0 map[caption: é ]|b.mp4 [] 2-0 map[caption:]",
	},
	"no labels": {
		Source{Manifest: Manifest{Label: "none"}}, "path,label,category,x-big\na.mp4,a cat,3,x", "",
		"a.mp4 =-1 0-0 map[category:3 label:a cat]",
	},
	"misspelt column": {
		Source{Manifest: Manifest{Path: "{youtube}.mp4"}}, kinetics, "",
		`m.csv:1: the column "youtube" of the manifest's path is not there; did you mean "youtube_id"?`,
	},
	"name with no header": {
		Source{Manifest: Manifest{Label: "Qz7v"}}, "a.mp4,1", "",
		"m.csv:1: the column of the manifest's label is not there, since",
	},
	"column zero": {
		Source{Manifest: Manifest{Path: "0"}}, "a.mp4,1", "",
		`m.csv:1: the column "0" of the manifest's path is not there; columns count from 1`,
	},
	"not a number": {
		Source{Manifest: Manifest{Path: "{id:03d}.mp4"}}, "id\n7.0\n7.5", "",
		`m.csv:3: the path needs a number for :03d, and "7.5" is not`,
	},
	"a mix":     {Source{}, "a.mp4,cat\nb.mp4,3\nc.mp4,dog", "", `m.csv:2: the label "3" and "cat" on line 1 mix`},
	"negative":  {Source{}, "a.mp4,0\nb.mp4,-2", "", `m.csv:2: the label "-2" is not a whole number`},
	"too large": {Source{}, "a.mp4,2\nb.mp4,1048576", "", `m.csv:2: the label "1048576" is not a whole number`},
	"a score":   {Source{}, "path,label\na.mp4,0.5", "", `m.csv:2: the label "0.5" is not a whole number`},
	"a long cell": {
		Source{Manifest: Manifest{Path: "path"}}, "path,note\na.mp4," + strings.Repeat("x", maxColumnBytes), "",
		"m.csv:2: the other columns hold more",
	},
	"a long cell in a plain table": {
		Source{}, "path,note\na.mp4,x\nb.mp4," + strings.Repeat("x", maxColumnBytes), "", "a.mp4 =-1 0-0|b.mp4 =-1 0-0",
	},
	"a wide plain table": {
		Source{}, "path" + strings.Repeat(",x", 400) + ",label\na.mp4" + strings.Repeat(",1", 401), "", "a.mp4 1=1 0-0",
	},
	"labels beside a named path": {
		Source{Manifest: Manifest{Path: "{id}.mp4"}}, "id,labels\na,cat", "", `m.csv:1: the column "labels" is unknown`,
	},
	"classes beside a named path": {
		Source{Manifest: Manifest{Path: "id"}}, `{"id": "a", "class_id": 1}`, "", `m.csv:1: the column "class_id" is`,
	},
	"a category beside a caption": {
		Source{Manifest: Manifest{Path: "id"}}, "id,category\na,3", "", "a =-1 0-0 map[category:3]",
	},
	"Charades, no label named": {
		Source{Manifest: Manifest{Path: "{id}.mp4"}, MultiLabel: true}, charades, "", `m.csv:1: the column "actions" is`,
	},
	"above a URL": {Source{Manifest: Manifest{Root: "s3://b/v"}}, "../a.mp4", "", `m.csv:1: the path "../a.mp4" leads`},
	"a classroom": {Source{}, "path,classroom\na.mp4,3", "", "a.mp4 =-1 0-0 map[classroom:3]"},
	"a secret in a template": {
		Source{Manifest: Manifest{Path: "https://me:{word}@host/{id}.mp4?t={t}"}}, "id,t,word\na,Qz7v,Qz7v", "",
		"https://host/a.mp4 =-1 0-0 map[id:a]",
	},
	"a secret within a cell": {
		Source{}, `{"path": "a.mp4", "more": ["https://host/a.jpg?a=1&sig=Qz7v", "https://host/watch?v=1"]}`, "",
		`a.mp4 =-1 0-0 map[more:["https://host/a.jpg","https://host/watch?v=1"]]`,
	},
	"names with no numbers, from 1":  {Source{}, "a.mp4 1\nb.mp4 3", "x\ny\nz", "a.mp4 x=0 0-0|b.mp4 z=2 0-0"},
	"names with no numbers, from 0":  {Source{}, "a.mp4 0\nb.mp4 2", "x\ny\nz", "a.mp4 x=0 0-0|b.mp4 z=2 0-0"},
	"names with no numbers, too few": {Source{}, "a.mp4 0\nb.mp4 3", "x\ny\nz", `m.csv:2: the class "3"`},
}

func classesFile(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "classes")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestAnnotationsAsTheyShip(t *testing.T) {
	for name, test := range shipped {
		if test.classes != "" {
			test.ClassesFile = classesFile(t, test.classes)
		}
		c, err := parseWith(test.Source, test.text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), test.want) {
				t.Errorf("%s: %v", name, err)
			}
			continue
		}
		var rows []string
		for _, e := range c.Entries {
			label := fmt.Sprintf("%s=%d", e.Class, e.Label)
			if test.MultiLabel {
				label = fmt.Sprint(e.Labels)
			}
			row := fmt.Sprintf("%s %s %v-%v %v", e.Name, label, e.Start.Seconds(), e.End.Seconds(), e.Columns.Map())
			rows = append(rows, strings.TrimSuffix(row, " map[]"))
		}
		if got := strings.Join(rows, "|"); got != test.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestURLsPassUnharmedAndUnseen(t *testing.T) {
	const signedURL = "https://me:Qz7v@host.example//v/a.mp4?Signature=Qz7v"
	for _, test := range []struct{ root, text, name, path string }{
		{"", signedURL + ",3", "https://host.example//v/a.mp4", signedURL},
		{"", signedURL + " 3", "https://host.example//v/a.mp4", signedURL},
		{"", "path;label;thumb\n" + signedURL + ";3;" + signedURL, "https://host.example//v/a.mp4", signedURL},
		{"", "s3://bucket/a b/../c.mp4 3", "s3://bucket/a b/../c.mp4", "s3://bucket/a b/../c.mp4"},
		{"", "0.tar/v/a.mp4 3", "0.tar/v/a.mp4", "/data/0.tar/v/a.mp4"},
		{"https://host.example/v?sig=Qz7v", "a b.mp4 3", "a b.mp4", "https://host.example/v/a%20b.mp4?sig=Qz7v"},
	} {
		c, err := parseWith(Source{Manifest: Manifest{Root: test.root}}, test.text)
		must(t, err)
		e := c.Entries[0]
		if e.Name != test.name || e.Path != test.path || e.Label != 3 ||
			strings.Contains(fmt.Sprint(e.Columns.Map()), "Qz7v") {
			t.Errorf("%q: got %+v", test.text, e)
		}
	}
	for _, text := range []string{"a.mp4," + signedURL, "a.mp4,1," + signedURL, "a.mp4,1\nx " + signedURL + " 1"} {
		if _, err := parse(text); err == nil || strings.Contains(err.Error(), "Qz7v") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

var classesFiles = map[string]string{
	"cat\n3 point shot\ndog\n":                                "cat|3 point shot|dog",
	"\ufeffcat \r\n\r\n\"a, b\"\r\n":                          "cat|a, b",
	"level 1\nlevel 2\nlevel 0":                               "level 1|level 2|level 0",
	"2 dog\n10 a b\n1 cat":                                    "cat|dog|a b",
	"index;name;;\n1;dog;;\n0;\"a; \"\"b\"\"\"":               `a; "b"|dog`,
	"Name\ncat\ndog":                                          "cat|dog",
	"2. dog\n1. cat":                                          "cat|dog",
	"# Exported today\nMy classes\nid,name\n1.0,dog\n0.0,cat": "cat|dog",
	"cat\nsit, then stand\n3 point shot":                      "cat|sit, then stand|3 point shot",
	"dog,1\ncat,0":                                            "cat|dog",
	"0: cat\n1:\tdog":                                         "cat|dog",
	"c001 dog\nc000 cat":                                      "dog|cat",
	`["dog", "cat"]`:                                          "dog|cat",
	`{"\"a b\"": 10, "dog": 9}`:                               "dog|a b",
	`{"10": "cat", "9": "dog"}`:                               "dog|cat",
	"":                                                        "c:1: no class",
	"cat\ndog\ncat":                                           `c:3: the class "cat" is listed twice`,
	"1 cat\n1 dog":                                            `c:2: the number "1" is used twice`,
	"My classes\n1 cat\n2 dog":                                `c:1: "My classes" has no number`,
	"id,name,group\n1,cat,x\n2,dog,y":                         "c:1: there are more than two columns",
	"{\"cat\": 0,\n\"dog\" 1}":                                "c:2: this is not valid JSON",
	`{"cat": [0]}`:                                            "c:1: this JSON does not list classes",
	"cat\nd\xf6g":                                             "c:2: the text is not UTF-8",
}

func TestClassesFiles(t *testing.T) {
	for text, want := range classesFiles {
		c, err := readClasses(classesFile(t, text))
		if err != nil {
			if !strings.Contains(err.Error(), "classes"+strings.TrimPrefix(want, "c")) {
				t.Errorf("%q: %v", text, err)
			}
		} else if got := strings.Join(c.names, "|"); got != want {
			t.Errorf("%q: got %s", text, got)
		}
	}
}

func FuzzClassesFile(f *testing.F) {
	for text := range classesFiles {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parseClasses([]byte(text), &report{file: "c"})
		if err != nil {
			if !strings.HasPrefix(err.Error(), "c:") {
				t.Fatal(err)
			}
			return
		}
		if len(c.names) == 0 || len(c.byName) != len(c.names) || len(c.byID) != 0 && len(c.byID) != len(c.names) {
			t.Fatalf("%+v", c)
		}
	})
}
