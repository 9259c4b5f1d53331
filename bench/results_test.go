package bench

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// sectionOrder is that of the report.
var sectionOrder = []string{"pass", "files", "cameras", "streams", "cores", "less", "loop", "latency", "delivery"}

// section is the results of one part. It is kept as JSON, so that a part can be run again alone.
type section struct {
	Title, Method string
	Machine       string
	Level         string
	Tables        []*table
	Targets       table
	Chart         chart
}

// table starts with its head.
type table [][]string

// newSection is written, and the report with it, when the benchmark ends.
func newSection(b *testing.B, name, title, method string) *section {
	useLevel(b, level())
	s := &section{Title: title, Method: method, Machine: machine(b), Level: level()}
	b.ReportMetric(0, "ns/op")
	b.Cleanup(func() {
		s.Title += map[bool]string{true: " (failed, so incomplete)"}[b.Failed()]
		data, err := json.Marshal(s)
		must(b, err)
		write(b, sectionPath(name, s.Level), data)
		writeReport(b)
		_, _ = os.Stdout.WriteString(s.markdown())
	})
	return s
}

func sectionPath(name, level string) string {
	return filepath.Join(*resultsFolder, "parts", name+"-"+level+".json")
}

// step runs work as a benchmark of its own, so that what it starts ends with it.
func step(b *testing.B, name string, work func(*testing.B)) {
	b.Run(name, func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		work(b)
	})
}

func (s *section) table(head ...string) *table {
	s.Tables = append(s.Tables, &table{head})
	return s.Tables[len(s.Tables)-1]
}

func (t *table) add(cells ...any) {
	var row []string
	for _, cell := range cells {
		if value, is := cell.(float64); is {
			cell = figure(value)
		}
		row = append(row, fmt.Sprint(cell))
	}
	*t = append(*t, row)
}

// figure has two decimals, or fewer if three digits are enough.
func figure(value float64) string {
	return strconv.FormatFloat(value, 'f', 2-int(max(0, min(2, math.Log10(math.Abs(value))))), 64)
}

func (s *section) atLeast(work string, ratio, bound float64) {
	s.target(work, fmt.Sprint("at least ", bound), ratio, ratio >= bound)
}

func (s *section) above(work string, ratio, bound float64) {
	s.target(work, fmt.Sprint("over ", bound), ratio, ratio > bound)
}

func (s *section) atMost(work string, ratio, bound float64) {
	s.target(work, fmt.Sprint("at most ", bound), ratio, ratio <= bound)
}

func (s *section) target(work, bound string, ratio float64, met bool) {
	s.Targets.add(work, s.Level, bound, fmt.Sprintf("%.3g", ratio), map[bool]string{true: "met", false: "**missed**"}[met])
}

func (t table) markdown() (text string) {
	for i, row := range t {
		if text += "| " + strings.Join(row, " | ") + " |\n"; i == 0 {
			text += strings.Repeat("|---", len(row)) + "|\n"
		}
	}
	return text + "\n"
}

func (s *section) markdown() string {
	text := "\n## " + s.Title + " (" + s.Level + ")\n\n" + s.Method + "\n\n"
	for _, t := range s.Tables {
		text += t.markdown()
	}
	return text
}

// writeReport joins the newest results of every part. A section names its machine and versions if they differ from the one before.
func writeReport(b *testing.B) {
	text, setting, missing := "# Benchmarks\n\n![Charts](chart.svg)\n\n", "", ""
	targets := table{{"Ratio", "Level", "Target", "Measured", ""}}
	var charts []chart
	for _, name := range sectionOrder {
		paths, err := filepath.Glob(sectionPath(name, "*"))
		must(b, err)
		if len(paths) == 0 {
			missing += " " + name
		}
		for _, path := range paths {
			var s section
			must(b, json.Unmarshal(read(b, path), &s))
			if s.Machine != setting {
				setting = s.Machine
				text += "**From here on:** " + setting + "\n\n"
			}
			text += s.markdown()[1:]
			targets = append(targets, s.Targets...)
			if s.Chart.Bars != nil {
				charts = append(charts, chart{s.Chart.Title + " (" + s.Level + ")", s.Chart.Bars})
			}
		}
	}
	if missing != "" {
		text += "**Parts that have not been run:**" + missing + ".\n\n"
	}
	write(b, filepath.Join(*resultsFolder, "results.md"), []byte(text+"## Targets\n\n"+targets.markdown()))
	write(b, filepath.Join(*resultsFolder, "chart.svg"), svg(charts))
}

var versions = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("sh", "-ec", `../bin/streamd version; ffmpeg -version | head -1 | cut -d' ' -f1-3; uname -sr
python -c 'from importlib.metadata import distributions as found; import re
print(*sorted(f"{d.name} {d.version}" for d in found() if re.match(r"(opencv.*|av|torch(codec|vision)?|nvidia.dali.*|numpy)$", d.name)), sep="\n")'`).Output()
})

func machine(b *testing.B) string {
	text, err := versions()
	must(b, err)
	// A virtual machine's model name may not tell the generation, which the numbers do.
	facts := regexp.MustCompile(`cpu family\s*: (\d+)\nmodel\s*: (\d+)\nmodel name\s*: ([^\n]*)`)
	model := "unknown processor"
	if found := facts.FindSubmatch(read(b, "/proc/cpuinfo")); found != nil {
		model = fmt.Sprintf("%s (family %s, model %s)", found[3], found[1], found[2])
	}
	list := strings.Join(strings.Fields(strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", "; ")), " ")
	return fmt.Sprintf("%s, %d cores; %s; %d rounds on %s.", model, len(cores), list, *rounds, time.Now().Format(time.DateOnly))
}
