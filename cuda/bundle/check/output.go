package main

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	runningLine   = regexp.MustCompile(`^=== (?:RUN|CONT|NAME) +(\S+)`)
	logLine       = regexp.MustCompile(`^\s+\w+\.go:\d+: (.*)`)
	verdictLine   = regexp.MustCompile(`^\s*--- (PASS|FAIL|SKIP): (\S+)`)
	benchmarkLine = regexp.MustCompile(`^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+(.*)`)
	// There are thousands of these.
	soundSubtestLine = regexp.MustCompile(`^(=== [A-Z]+ +|\s+--- PASS: )\S+/`)
)

// output is what Go's tests and benchmarks print with -test.v.
type output struct {
	verdicts map[string]string  // PASS, FAIL or SKIP, by test
	lastLog  map[string]string  // by test, so it has the reason for a skip
	metrics  map[string]float64 // by a benchmark's name and a unit, such as "Kernel/yolo %-of-copy"
}

func parse(lines []string) output {
	o := output{verdicts: map[string]string{}, lastLog: map[string]string{}, metrics: map[string]float64{}}
	running := ""
	for _, line := range lines {
		if match := runningLine.FindStringSubmatch(line); match != nil {
			running = match[1]
		} else if match := logLine.FindStringSubmatch(line); match != nil {
			o.lastLog[running] = match[1]
		} else if match := verdictLine.FindStringSubmatch(line); match != nil {
			o.verdicts[match[2]] = match[1]
		} else if match := benchmarkLine.FindStringSubmatch(line); match != nil {
			o.addMetrics(match[1], strings.Fields(match[2]))
		}
	}
	return o
}

func (o output) addMetrics(benchmark string, fields []string) {
	for pair := range slices.Chunk(fields, 2) {
		if value, err := strconv.ParseFloat(pair[0], 64); err == nil && len(pair) == 2 {
			o.metrics[benchmark+" "+pair[1]] = value
		}
	}
}

// named returns the tests with a verdict. One that has subtests does not count as passed, since all may be skipped.
func (o output) named(verdict string) (tests []string) {
	all := slices.Sorted(maps.Keys(o.verdicts))
	for _, test := range all {
		isChild := func(other string) bool { return strings.HasPrefix(other, test+"/") }
		if o.verdicts[test] == verdict && (verdict != "PASS" || !slices.ContainsFunc(all, isChild)) {
			tests = append(tests, test)
		}
	}
	return tests
}
