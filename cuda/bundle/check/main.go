// Command check tests and times streamd on a host's first GPU. It runs from the bin/ of an unpacked GPU bundle.
//
//	check [-report FILE] [-list] [STEP...]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

const (
	// budget leaves room within ten minutes to unpack the bundle and to end a step that hangs.
	budget = 9*time.Minute + 15*time.Second
	// testDriverPatience multiplies the limits where the kernels run on the processor.
	testDriverPatience = 4
)

func main() {
	report := flag.String("report", "report.txt", "the file to write the report to")
	list := flag.Bool("list", false, "name the steps, and run none")
	flag.Parse()
	if *list {
		listSteps(os.Stdout)
		return
	}
	if err := check(*report, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "check:", err)
		os.Exit(1) //nolint:forbidigo // this is a main package
	}
}

func check(reportPath string, names []string) error {
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	file, err := os.Create(reportPath)
	if err != nil {
		return err
	}
	defer file.Close()
	report := io.MultiWriter(file, os.Stdout)
	scratch, err := os.MkdirTemp("", "streamd-check-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := enterBundle(scratch); err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	start := time.Now()
	host := inspect(ctx, report)
	ctx, cancel := context.WithDeadline(ctx, start.Add(host.allow(budget)))
	defer cancel()
	var results []result
	for _, s := range chosen {
		results = append(results, s.run(ctx, host, report))
	}
	if !summarize(report, host, results) {
		return fmt.Errorf("this host has not passed; see %s", reportPath)
	}
	return nil
}

// choose returns the steps that are named, or all if none is.
func choose(names []string) (chosen []step, err error) {
	if len(names) == 0 {
		return steps, nil
	}
	for _, name := range names {
		at := slices.IndexFunc(steps, func(s step) bool { return s.name == name })
		if at < 0 {
			return nil, fmt.Errorf("there is no step %q; -list names them", name)
		}
		chosen = append(chosen, steps[at])
	}
	return chosen, nil
}

// enterBundle sets up the process that the steps inherit. The bundle is laid out like the checkout, so the tests find
// their files from test/.
func enterBundle(scratch string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	bin := filepath.Dir(self)
	root := filepath.Dir(bin)
	return errors.Join(
		os.Chdir(filepath.Join(root, "test")),
		os.Setenv("PATH", bin+":"+os.Getenv("PATH")+":/usr/local/cuda/bin"),
		os.Setenv("STREAMD_TEST_DAEMON", filepath.Join(bin, "streamd")),
		os.Setenv("PYTHONPATH", filepath.Join(root, "python")+":"+os.Getenv("PYTHONPATH")),
		os.Setenv("PYTHONUNBUFFERED", "1"),
		os.Setenv("TMPDIR", scratch),
		os.Setenv("XDG_CACHE_HOME", scratch),
		os.Setenv("CUDA_CACHE_PATH", scratch+"/kernels"), // so the driver assembles them once, even with no home folder
		syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}),
	)
}
