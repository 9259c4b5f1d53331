package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// sectionOrder is that of the report.
var sectionOrder = []string{
	"pass", "files", "cameras", "streams", "sizing", "cores", "less", "idle", "filters", "loop", "workers",
	"latency", "delivery", "answers",
}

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

// newSection is written, and the report with it, when its step ends.
func newSection(sc *scope, name, title, method string) *section {
	useLevel(sc, level())
	s := &section{Title: title, Method: method, Machine: machine(sc), Level: level()}
	sc.Cleanup(func() {
		if sc.failed.Load() {
			s.Title += " (failed, so incomplete)"
		}
		data, err := json.Marshal(s)
		sc.must(err)
		sc.write(sectionPath(name, s.Level), data)
		writeReport(sc)
		fmt.Print(s.markdown())
	})
	return s
}

func sectionPath(name, level string) string {
	return filepath.Join(*resultsFolder, "parts", name+"-"+level+".json")
}

func (s *section) plot(title, name string, value float64) {
	s.Chart = chart{title, append(s.Chart.Bars, bar{name, value})}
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

func percent(share float64) string { return figure(100*share) + "%" }

func middle[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// median is in milliseconds.
func median(times []time.Duration) float64 { return middle(times).Seconds() * 1000 }

func (s *section) atLeast(work string, ratio, bound float64) {
	s.target(work, fmt.Sprint("at least ", bound), ratio, ratio >= bound)
}

func (s *section) overOne(work string, ratio float64) {
	s.target(work, "over 1", ratio, ratio > 1)
}

func (s *section) atMost(work string, ratio, bound float64) {
	s.target(work, fmt.Sprint("at most ", bound), ratio, ratio <= bound)
}

func (s *section) target(work, bound string, ratio float64, met bool) {
	verdict := "**missed**"
	if met {
		verdict = "met"
	}
	s.Targets.add(work, s.Level, bound, fmt.Sprintf("%.3g", ratio), verdict)
}

func (t table) markdown() (text string) {
	for i, row := range t {
		text += "| " + strings.Join(row, " | ") + " |\n"
		if i == 0 {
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

// writeReport joins the newest results of every part. A section names its machine and versions if they differ from
// those of the one before.
func writeReport(sc *scope) {
	text := "# Benchmarks\n\n![Charts](chart.svg)\n\n"
	var setting, missing string
	targets := table{{"Ratio", "Level", "Target", "Measured", ""}}
	var charts []chart
	for _, name := range sectionOrder {
		paths, err := filepath.Glob(sectionPath(name, "*"))
		sc.must(err)
		if len(paths) == 0 {
			missing += " " + name
		}
		for _, path := range paths {
			var s section
			sc.must(json.Unmarshal(sc.read(path), &s))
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
	sc.write(filepath.Join(*resultsFolder, "results.md"), []byte(text+"## Targets\n\n"+targets.markdown()))
	sc.write(filepath.Join(*resultsFolder, "chart.svg"), svg(charts))
}

// listVersions is given the daemon as $0.
const listVersions = `"$0" version; ffmpeg -version | head -1 | cut -d' ' -f1-3; uname -sr
python -c 'import importlib.metadata, re
peers = re.compile(r"(opencv.*|av|torch(codec|vision)?|nvidia.dali.*|numpy)$")
print(*sorted(f"{d.name} {d.version}" for d in importlib.metadata.distributions() if peers.match(d.name)), sep="\n")'`

var versions = sync.OnceValues(func() ([]byte, error) {
	return newUnpinnedProcess(nil, "sh", "-ec", listVersions, *daemonPath).Output()
})

func machine(sc *scope) string {
	text, err := versions()
	sc.must(err)
	// A virtual machine's model name may not tell the generation, which the numbers do.
	facts := regexp.MustCompile(`cpu family\s*: (\d+)\nmodel\s*: (\d+)\nmodel name\s*: ([^\n]*)`)
	model := "unknown processor"
	if found := facts.FindSubmatch(sc.read("/proc/cpuinfo")); found != nil {
		model = fmt.Sprintf("%s (family %s, model %s)", found[3], found[1], found[2])
	}
	list := strings.Join(strings.Fields(strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", "; ")), " ")
	today := time.Now().Format(time.DateOnly)
	return fmt.Sprintf("%s, %d cores; %s; %d rounds on %s.", model, len(cores), list, *rounds, today)
}
