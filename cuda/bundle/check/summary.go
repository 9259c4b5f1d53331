package main

import (
	"fmt"
	"io"
	"maps"
	"text/tabwriter"
)

// target is the least that a metric, or its percentage of the largest of some others, should be on a GPU.
type target struct {
	about  string
	metric string
	over   []string
	least  float64 // 0 for a figure that is only reported
	unit   string
}

var nvdecAlone = []string{"NVDECAlone frames/s", "FFmpegAlone frames/s"}

var targets = []target{
	{"yolo kernel, of the copy rate", "Kernel/yolo %-of-copy", nil, 70, "%"},
	{"imagenet kernel, of the copy rate", "Kernel/imagenet %-of-copy", nil, 40, "%"},
	{"yolo kernel, over torchvision", "Torchvision/yolo x-torchvision", nil, 5, "x"},
	{"imagenet kernel, over torchvision", "Torchvision/imagenet x-torchvision", nil, 5, "x"},
	{"16 streams to PyTorch, of NVDEC alone", "ToTorch/streams frames/s", nvdecAlone, 90, "%"},
	{"The same as one batch", "ToTorch/batch frames/s", nvdecAlone, 90, "%"},
	{"Making a decoder", "NewDecoder ms/decoder", nil, 0, " ms"},
}

// measure reports false unless every metric that it needs is there.
func (t target) measure(metrics map[string]float64) (value float64, isKnown bool) {
	value, isKnown = metrics[t.metric]
	if t.over == nil {
		return value, isKnown
	}
	base := 0.0
	for _, name := range t.over {
		base = max(base, metrics[name])
	}
	return 100 * value / base, isKnown && base > 0
}

func (t target) row(h host, metrics map[string]float64) string {
	wanted := "-"
	if t.least > 0 {
		wanted = fmt.Sprint(t.least, t.unit)
	}
	value, isKnown := t.measure(metrics)
	measured, verdict := fmt.Sprintf("%.1f%s", value, t.unit), "met"
	switch {
	case !isKnown:
		measured, verdict = "-", "not measured"
	case h.isTestDriver:
		measured, verdict = "-", "left out: not a GPU"
	case t.least == 0:
		verdict = "-"
	case value < t.least:
		verdict = "MISSED"
	}
	return fmt.Sprintf("%s\t%s\t%s\t%s", t.about, wanted, measured, verdict)
}

// summarize writes the tables of steps and targets, and reports whether the host has passed. A missed speed does not
// fail it, and nor does a step that needs something that it lacks, so long as another has passed.
func summarize(report io.Writer, h host, results []result) bool {
	table := tabwriter.NewWriter(report, 0, 0, 2, ' ', 0)
	defer table.Flush()
	counts, metrics, tooLate := map[status]int{}, map[string]float64{}, false
	fmt.Fprintln(table, "\n== Summary\nStep\tResult\tTime\tWhy")
	for _, r := range results {
		counts[r.status]++
		tooLate = tooLate || r.tooLate
		maps.Copy(metrics, r.metrics)
		fmt.Fprintf(table, "%s\t%s\t%.0f s\t%s\n", r.name, r.status, r.took.Seconds(), r.why)
		for _, test := range r.named("SKIP") {
			if r.status != skipped {
				fmt.Fprintf(table, "  in part\t%s\t\t%s: %s\n", skipped, test, r.lastLog[test])
			}
		}
	}

	fmt.Fprintln(table, "\nTarget\tWanted\tMeasured\tResult")
	for _, t := range targets {
		fmt.Fprintln(table, t.row(h, metrics))
	}
	fmt.Fprintln(table, checksRow(h, results))

	hasPassed := counts[failed] == 0 && counts[passed] > 0 && !tooLate
	verdict := failed
	if hasPassed {
		verdict = passed
	}
	const last = "\nResult: %s (steps: %d passed, %d failed, %d skipped)\n"
	fmt.Fprintf(table, last, verdict, counts[passed], counts[failed], counts[skipped])
	return hasPassed
}

// checksRow is the target that every step which is not a benchmark passes.
func checksRow(h host, results []result) string {
	all, counts := 0, map[status]int{}
	for _, s := range steps {
		if !s.measures {
			all++
		}
	}
	for _, r := range results {
		if !r.measures {
			counts[r.status]++
		}
	}
	verdict := "met"
	switch {
	case h.isTestDriver:
		verdict = "left out: not a GPU"
	case counts[failed] > 0:
		verdict = "MISSED"
	case counts[passed] < all:
		verdict = "not all were run"
	}
	return fmt.Sprintf("Steps of tests and vectors that pass\t%d\t%d\t%s", all, counts[passed], verdict)
}
