package chain

import (
	"fmt"
	"math/bits"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/stages"
)

// maxJobBytes bounds what the crops of one job write in all their steps, unless it has only one.
const maxJobBytes = 24 << 20

// cropPasses runs the plans of a frame's crops on the executor, which reads the frame wherever it lies.
type cropPasses struct {
	*Output
	pool  *sink.Pool
	links map[int][]plan.Link // by the number of steps
	job   *plan.Job
	// Every buffer is as large as the largest so far, so that the pool can lend the same ones again.
	rows, bytes int
}

func newCropPasses(o *Output, inner *stages.Pipeline) *cropPasses {
	var pool *sink.Pool
	switch models := inner.Models(); {
	case len(models) == 0 || models[0].Subject == "" || o.Travels() == sink.Inline:
		pool = sink.NewPool(o.Executor, nil, o.log)
	case o.Travels() == sink.Auto:
		pool = o.newOptionalPool(o.log)
	default:
		o.tidyMemory() // the frames may have no pool that would
		pool = sink.NewPoolFor(o.Travels(), o.Executor, &o.SharedMemory, o.log)
	}
	o.closers = append(o.closers, pool.Close)
	return &cropPasses{Output: o, pool: pool, links: map[int][]plan.Link{}, job: &plan.Job{}}
}

// batch returns an item whose image has a row for each crop. The caller must free it.
func (p *cropPasses) batch(it *item, chosen stages.Selection) (*item, error) {
	crops := &item{frame: it.frame, output: p.Output, plan: chosen.Plans[0]}
	crops.Image = crops.plan.Output()
	for i, bound := range chosen.Plans {
		sample := p.passes.samplesOf(it.frame, bound)[0]
		sample.Region = fmt.Sprint("box", chosen.Rows[i])
		crops.Samples = append(crops.Samples, sample)
	}
	p.rows = max(p.rows, powerOfTwo(len(crops.Samples)))
	err := p.try(it, func() (err error) {
		crops.buffer, err = p.pool.Lend(sink.ExtentOf(p.rows, crops.Image.Bytes(), crops.Samples))
		return err
	})
	if err != nil {
		return nil, err
	}
	rest := crops.buffer.Data()
	for _, bound := range jobsFor(chosen.Plans) {
		if err := p.run(it, bound, rest); err != nil {
			crops.free()
			return nil, err
		}
		rest = rest[bound.Bytes():]
	}
	return crops, nil
}

// encode returns a file for each crop. Only one job's pixels exist at a time, since each crop may be the whole frame.
func (p *cropPasses) encode(it *item, plans []*plan.Plan, encoder stages.Encoder) (files [][]byte, err error) {
	for _, bound := range jobsFor(plans) {
		p.bytes = max(p.bytes, powerOfTwo(bound.Bytes()))
		var buffer *sink.Buffer
		err := p.try(it, func() (err error) {
			buffer, err = p.pool.Lend(sink.ExtentOf(1, p.bytes, nil))
			return err
		})
		if err != nil {
			return nil, err
		}
		var more [][]byte
		if err = p.run(it, bound, buffer.Data()); err == nil {
			more, err = encodeRows(encoder, bound, buffer.Data())
		}
		buffer.Release()
		if err != nil {
			return nil, err
		}
		files = append(files, more...)
	}
	return files, nil
}

func (p *cropPasses) run(it *item, bound *plan.Plan, out []byte) error {
	steps := len(bound.Steps)
	if p.links[steps] == nil {
		p.links[steps], _ = p.Executor.Chain(steps)
	}
	return p.try(it, func() error {
		p.job.Plan, p.job.Out = bound, out[:bound.Bytes()]
		if err := p.job.Read(it.Frame); err != nil {
			return err
		}
		err := plan.Run(p.links[steps], p.job)
		if err != nil {
			p.job = &plan.Job{}
		}
		return err
	})
}

// jobsFor joins neighbouring plans, so that a GPU gets the frame and launches its kernels once for many crops.
func jobsFor(plans []*plan.Plan) (joined []*plan.Plan) {
	first, total := 0, 0
	for i, bound := range plans {
		size := 0
		for _, step := range bound.Steps {
			size += step.Bytes()
		}
		if i > first && (total+size > maxJobBytes || len(bound.Steps) != len(plans[first].Steps)) {
			joined = append(joined, plan.Join(plans[first:i]))
			first, total = i, 0
		}
		total += size
	}
	return append(joined, plan.Join(plans[first:]))
}

// powerOfTwo returns the least that is at least n.
func powerOfTwo(n int) int { return 1 << bits.Len(uint(n-1)) }
