// Package cpu runs plans on the processor, with the widest vector kernels that it has.
package cpu

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// kernel runs one bound pass. It has scratch memory of its own, so it serves one caller at a time.
type kernel func(in *[3]tensor.Plane, out []byte)

type level struct {
	name      string
	supported bool
	bind      func(*plan.Pass) kernel
}

// levels runs from the slowest to the fastest.
var levels = append([]level{{"reference", true, bindReference}}, vectorLevels()...)

func bindReference(pass *plan.Pass) kernel {
	return func(in *[3]tensor.Plane, out []byte) { pass.Out.Store(out, pass.Reference(in)) }
}

// New returns an executor at the best level that this processor supports, and no higher than limit
// (reference, avx2 or avx512) unless that is empty.
func New(limit string) (plan.Executor, error) {
	var names []string
	for _, l := range levels {
		names = append(names, l.name)
	}
	top := len(levels) - 1
	if limit != "" {
		if top = slices.Index(names, limit); top < 0 {
			return nil, fmt.Errorf("unknown CPU level %q; write one of %s", limit, strings.Join(names, ", "))
		}
	}
	for !levels[top].supported {
		top--
	}
	return executor{levels[top]}, nil
}

type executor struct{ level level }

func (e executor) Name() string { return "cpu (" + e.level.name + ")" }

func (executor) Close() error { return nil }

// Allocate maps memory outside Go's heap, where it would count double towards the next collection.
func (executor) Allocate(size int) ([]byte, func(), error) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, nil, fmt.Errorf("allocating %d bytes: %w", size, err)
	}
	return memory, func() { _ = unix.Munmap(memory) }, nil
}

// between holds a job's tensors from one pass to the next. Passes write the two in turn.
type between [2][]byte

func (e executor) Chain(passes int) ([]plan.Link, int) {
	links := make([]plan.Link, passes)
	for i := range links {
		links[i] = e.link(i)
	}
	const maxDepth = 4 // each job has its own buffers, and a deeper queue only ages live frames
	return links, min(passes+1, maxDepth)
}

func (e executor) link(i int) plan.Link {
	var bound *plan.Pass
	var run kernel
	return func(job *plan.Job) error {
		passes := job.Plan.Passes
		if bound != &passes[i] {
			bound, run = &passes[i], e.level.bind(&passes[i])
		}
		if job.State == nil {
			job.State = &between{}
		}
		buffers, out := job.State.(*between), job.Out
		if i < len(passes)-1 {
			size := bound.Out.Bytes()
			buffers[i%2] = slices.Grow(buffers[i%2][:0], size)[:size]
			out = buffers[i%2]
		}
		run(&job.In, out)
		job.In = bound.Out.Planes(out)
		return nil
	}
}
