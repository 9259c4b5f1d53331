package main

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
)

// scope is one step of the benchmark, such as Files/avx2/1920x1080-h264. What it starts ends with it, and its failure
// does not stop the steps after it. Its exported methods are those that the support packages in test/ ask for.
type scope struct {
	path     string
	parent   *scope
	selected pattern
	ctx      context.Context // ends before the cleanups run
	cleanups []func()
	failed   atomic.Bool
}

func newRoot(selected pattern) *scope { return &scope{selected: selected, ctx: context.Background()} }

// run does work as a step of its own, and returns whether the pattern selects it.
func (sc *scope) run(name string, work func(*scope)) bool {
	step := &scope{path: path.Join(sc.path, name), parent: sc, selected: sc.selected}
	if !sc.selected.matches(step.path) {
		return false
	}
	fmt.Println(step.path)
	runtime.GC() // so that no step pays for the garbage of the one before
	ctx, cancel := context.WithCancel(sc.ctx)
	step.ctx = ctx
	inGoroutine(func() { work(step) })
	cancel()
	for _, cleanup := range slices.Backward(step.cleanups) {
		inGoroutine(cleanup)
	}
	return true
}

// inGoroutine waits for work. Fatal ends only that goroutine, and a thread that it has pinned ends with it.
func inGoroutine(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	<-done
}

func (sc *scope) logf(format string, args ...any) { fmt.Printf("    "+format+"\n", args...) }

// fail may be called from any goroutine.
func (sc *scope) fail(cause string) {
	fmt.Fprintf(os.Stderr, "%s failed: %s\n", sc.path, cause)
	for step := sc; step != nil; step = step.parent {
		step.failed.Store(true)
	}
}

func (sc *scope) Fatal(args ...any) {
	sc.fail(fmt.Sprint(args...))
	runtime.Goexit()
}

func (sc *scope) Fatalf(format string, args ...any) { sc.Fatal(fmt.Sprintf(format, args...)) }

func (sc *scope) Cleanup(cleanup func()) { sc.cleanups = append(sc.cleanups, cleanup) }

func (*scope) Helper() {}

func (sc *scope) must(err error) {
	if err != nil {
		_, file, line, _ := runtime.Caller(1)
		sc.Fatalf("%s:%d: %v", filepath.Base(file), line, err)
	}
}

func (sc *scope) setenv(key, value string) {
	before, wasSet := os.LookupEnv(key)
	sc.must(os.Setenv(key, value))
	sc.Cleanup(func() {
		if wasSet {
			sc.must(os.Setenv(key, before))
		} else {
			sc.must(os.Unsetenv(key))
		}
	})
}

func (sc *scope) tempDir() string { return sc.tempDirIn(os.TempDir()) }

func (sc *scope) tempDirIn(parent string) string {
	folder, err := os.MkdirTemp(parent, "streamd-bench")
	sc.must(err)
	sc.Cleanup(func() { sc.must(os.RemoveAll(folder)) })
	return folder
}

// write makes a file appear whole or not at all.
func (sc *scope) write(path string, data []byte) {
	sc.must(os.MkdirAll(filepath.Dir(path), 0o755))
	sc.must(os.WriteFile(path+".new", data, 0o644))
	sc.must(os.Rename(path+".new", path))
}

func (sc *scope) read(path string) []byte {
	data, err := os.ReadFile(path)
	sc.must(err)
	return data
}
