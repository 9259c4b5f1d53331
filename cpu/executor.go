// Package cpu runs plans on the processor, with the widest vector kernels that it has. It is not for other programs.
package cpu

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// kernels run the passes of one step at a time. They have scratch memory of their own, so they serve one caller.
type kernels interface {
	bind(plan.Step)
	run(pass int, in [3]tensor.Plane, out target)
}

// target is where a pass writes. Its gap and padded are those of a plan.Job.
type target struct {
	data   []byte
	gap    int
	padded bool
}

type level struct {
	name      string
	supported bool
	kernels   func() kernels
	suppress  func(*plan.Suppression) [][]plan.Box
}

// levels runs from the slowest to the fastest.
var levels = append([]level{referenceLevel}, vectorLevels()...)

var referenceLevel = level{"reference", true, func() kernels { return &reference{} }, (*plan.Suppression).Reference}

type reference struct{ step plan.Step }

func (r *reference) bind(step plan.Step) { r.step = step }

func (r *reference) run(pass int, in [3]tensor.Plane, out target) {
	r.step[pass].Out.Store(out.data, r.step[pass].Reference(&in))
}

// Levels names those that this processor supports, from the slowest to the fastest.
func Levels() (names []string) {
	for _, l := range levels {
		if l.supported {
			names = append(names, l.name)
		}
	}
	return names
}

// New returns an executor at the best level that this processor supports, and no higher than limit
// (reference, and avx2 or avx512 on x86-64, or neon on arm64) unless that is empty.
func New(limit string) (plan.Executor, error) {
	var names []string
	for _, l := range levels {
		names = append(names, l.name)
	}
	top := len(levels) - 1
	if limit != "" {
		top = slices.Index(names, limit)
		if top < 0 {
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

func (executor) GPU() (int, bool) { return 0, false }

func (executor) Close() error { return nil }

// Allocate maps memory outside Go's heap, where it would count double towards the next collection.
func (executor) Allocate(size int) ([]byte, func(), error) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, nil, fmt.Errorf("allocating %d bytes: %w", size, err)
	}
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // only a hint, which saves misses of the TLB
	return memory, func() { _ = unix.Munmap(memory) }, nil
}

func (executor) Adopt([]byte) (func(), error) { return func() {}, nil }

func (e executor) Suppress(s *plan.Suppression) ([][]plan.Box, error) {
	return e.level.suppress(s), nil
}

func (e executor) Spreads(p *plan.Plan) bool {
	last := p.Steps[len(p.Steps)-1]
	hasPlanes := p.Output().Planar && p.Output().Channels == plan.Channels
	transposes := slices.ContainsFunc(last, func(pass plan.Pass) bool { return pass.Transposition != nil })
	return e.level.name != referenceLevel.name && hasPlanes && !transposes && (len(last) == 1 || !p.TimeFirst)
}

// results holds a job's tensors from one step to the next. Steps write the two in turn.
type results [2][]byte

func (e executor) Chain(steps int) ([]plan.Link, int) {
	links := make([]plan.Link, steps)
	for i := range links {
		links[i] = e.link(i)
	}
	const maxDepth = 4 // each job has its own buffers, and a deeper queue only ages live frames
	return links, min(steps+1, maxDepth)
}

func (e executor) link(i int) plan.Link {
	var bound *plan.Plan
	kernels := e.level.kernels()
	return func(job *plan.Job) error {
		step := job.Plan.Steps[i]
		if bound != job.Plan {
			bound = job.Plan
			kernels.bind(step)
		}
		if job.State == nil {
			job.State = &results{}
		}
		buffers, out := job.State.(*results), target{job.Out, job.Gap, job.Padded}
		if i < len(bound.Steps)-1 {
			buffers[i%2] = slices.Grow(buffers[i%2][:0], step.Bytes())[:step.Bytes()]
			out = target{data: buffers[i%2]}
		}
		for n := range step {
			pass, part := &step[n], out
			part.data = out.data[pass.Start+n*plan.Channels*out.gap:][:pass.Out.Bytes()+(plan.Channels-1)*out.gap]
			kernels.run(n, bound.Input(i, pass, &job.In, buffers[1-i%2]), part)
			pass.Paste(part.data, part.gap)
		}
		return nil
	}
}
