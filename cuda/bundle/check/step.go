package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// step is one command. It prints its verdicts and measurements as Go's tests and benchmarks do, or only exits.
type step struct {
	name, about         string
	seconds             time.Duration // its limit
	needs               []string      // beside a GPU
	command             []string
	onGPU, onTestDriver []string // its last arguments
	tests               []string // those that must give a verdict
	measures            bool     // whether it times something
	unsupported         []string // words with which a tool refuses the host
}

type status string

const (
	passed  status = "passed"
	failed  status = "FAILED"
	skipped status = "skipped"
)

type result struct {
	step
	status  status
	why     string
	took    time.Duration
	tooLate bool // it was skipped for lack of time
	output
}

func (s step) run(ctx context.Context, h host, report io.Writer) result {
	fmt.Fprintf(report, "\n== %s: %s\n", s.name, s.about)
	r := result{step: s, status: skipped, why: h.unmet(s.needs)}
	if r.why == "" && ctx.Err() != nil {
		r.why, r.tooLate = "the run had ended: "+context.Cause(ctx).Error(), true
	}
	if r.why == "" {
		start := time.Now()
		lines, err := execute(ctx, h.allow(s.seconds*time.Second), s.commandOn(h), func(line string) {
			if soundSubtestLine.MatchString(line) {
				return
			}
			if h.isTestDriver && s.measures {
				line = "[not a GPU] " + line
			}
			fmt.Fprintln(report, line)
		})
		r.took, r.output = time.Since(start), parse(lines)
		r.status, r.why = r.judge(lines, err)
	}
	fmt.Fprintln(report, "==", s.name, r.status, r.why)
	return r
}

func (s step) commandOn(h host) []string {
	if h.isTestDriver {
		return slices.Concat(s.command, s.onTestDriver)
	}
	return slices.Concat(s.command, s.onGPU)
}

func (r result) judge(lines []string, err error) (status, string) {
	for _, words := range r.unsupported {
		if slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, words) }) {
			return skipped, "it does not run on this host: " + words
		}
	}
	if failures := r.named("FAIL"); len(failures) > 0 {
		return failed, strings.Join(failures[:min(len(failures), 3)], ", ")
	}
	if err != nil {
		return failed, lastWords(lines, err)
	}
	for _, test := range r.tests {
		if r.verdicts[test] == "" {
			return failed, test + " did not run"
		}
	}
	skips := r.named("SKIP")
	if len(skips) > 0 && len(r.named("PASS")) == 0 && len(r.metrics) == 0 {
		return skipped, r.lastLog[skips[0]]
	}
	if r.measures && len(r.metrics) == 0 {
		return failed, "it measured nothing"
	}
	return passed, ""
}
