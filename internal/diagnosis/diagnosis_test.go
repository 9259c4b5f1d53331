package diagnosis

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/status"
)

// matches returns the first group of each match in some files.
func matches(t *testing.T, glob, pattern string) (found []Code) {
	paths, _ := filepath.Glob(glob)
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
			found = append(found, Code(match[1]))
		}
	}
	if len(found) == 0 {
		t.Fatalf("%s has no %s", glob, pattern)
	}
	return found
}

func TestEveryCauseHasANextStepAndItsRow(t *testing.T) {
	const manual = "../../docs/troubleshooting.md"
	declared := matches(t, "*.go", `\bCode = "(\w+)"`)
	reasons := matches(t, "../../ingest/failure/failure.go", `(?m)^\t\w+ += "(\w+)"$`)
	for _, code := range slices.Concat(declared, reasons) {
		if code.Explain().Code != string(code) {
			t.Errorf("%s is not in the table", code)
		}
	}
	rows, titles := matches(t, manual, "(?m)^\\| ([^|]+ \\| `\\w+`) \\|"), map[string]bool{}
	for _, code := range Codes() {
		d := code.Explain()
		if d.Title == "" || len(d.Title) > 24 || strings.Contains(d.Title, "_") || titles[d.Title] {
			t.Errorf("%s has the title %q", code, d.Title)
		}
		titles[d.Title] = true
		if !strings.HasSuffix(d.NextStep, ".") {
			t.Errorf("%s has the next step %q", code, d.NextStep)
		}
		if row := fmt.Sprintf("%s | `%s`", d.Title, code); !slices.Contains(rows, Code(row)) {
			t.Errorf("%s has no row that begins with %s", manual, row)
		}
	}
}

func TestEachProblemOfAnOlderNodeIsKnownByItsWords(t *testing.T) {
	for problem, want := range map[string]Code{
		"it is stopping": Stopping, "NATS is unreachable": NoNATS, "it has not joined its cluster": NotJoined,
		"the config file is bad, and the last good one is in force: NATS is unreachable": BadConfig,
		"these keys have changed, and apply only after a restart: http":                  NeedsRestart,
		"no stream can move: JetStream is off":                                           NoJetStream,
		"something new":                                                                  Other,
	} {
		if got := ofSentence(problem); got != want {
			t.Errorf("%q is %s, want %s", problem, got, want)
		}
	}
}

func TestTheReportOfAnOlderNodeIsJudged(t *testing.T) {
	const old = `{"nodes": [{"problems": ["NATS is unreachable"]}], "streams": [
	{"state": "playing", "fps": 4, "last_frame_ns": 9, "history": {"step_ms": 2000, "published": [8], "dropped": [0]},
	 "outputs": [{"published": 20}, {"published": 20}]},
	{"state": "starting"},
	{"state": "playing", "problem": "no frame gets through: no detector answers",
	 "outputs": [{"published": 1, "problem": "no frame gets through: no detector answers"}]},
	{"state": "playing", "problem": "the picture has been black for 9s",
	 "expectations": [{"breach": "the picture has been black for 9s", "since_ns": 5}]},
	{"state": "reconnecting", "since_ns": 6, "problem": "404", "last_failure": {"reason": "not_found"}},
	{"state": "failed", "since_ns": 7, "problem": "cut short", "last_failure": {"reason": "damaged"}}]}`
	var report status.Report
	if err := json.Unmarshal([]byte(old), &report); err != nil {
		t.Fatal(err)
	}
	Complete(&report)
	var got []string
	for _, s := range report.Streams {
		line := fmt.Sprint(s.Health, " ", s.FPS, s.History.FPS, s.SickSince)
		if s.Diagnosis != nil {
			line += " " + s.Diagnosis.Code
		}
		for _, o := range s.Outputs {
			line += fmt.Sprint(", ", o.FPS, o.LastFrame, o.Stale)
		}
		got = append(got, line)
	}
	want := []string{
		"sound 2 [2] 0, 2 9 false, 2 9 false", "connecting 0 [] 0", "sick 0 [] 0 no_detector, 0 0 true",
		"sick 0 [] 5 black_picture", "sick 0 [] 6 not_found", "stopped 0 [] 7 stopped",
	}
	if !slices.Equal(got, want) || report.Nodes[0].Diagnoses[0].Code != string(NoNATS) {
		t.Errorf("got %q and %+v", got, report.Nodes)
	}
}
