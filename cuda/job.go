//go:build cuda

package cuda

import (
	"sync"

	"gorgonia.org/cu"

	"github.com/streamd-io/streamd/internal/plan"
)

// deviceJob is a job while the device has it.
type deviceJob struct {
	job *plan.Job
	*program
	buffers *buffers    // hold its frame and its results
	pool    *bufferPool // that they are from
	done    chan error

	staysOnDevice bool // its Out is there
}

// writesOut reports whether the last pass writes where the result is wanted. The kernels store vectors, for which a
// result that follows one of an odd size is not aligned.
func (j *deviceJob) writesOut() bool {
	const widestVector = 16
	return j.staysOnDevice && addressOf(j.job.Out)%widestVector == 0
}

// bufferPool lends a limited number of buffers, the last returned first, so that no more get memory than are needed.
type bufferPool struct {
	lent  chan struct{}
	mutex sync.Mutex
	idle  []*buffers
}

func (p *bufferPool) get() *buffers {
	p.lent <- struct{}{}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return &buffers{}
	}
	b := p.idle[last]
	p.idle = p.idle[:last]
	return b
}

func (p *bufferPool) put(b *buffers) {
	p.mutex.Lock()
	p.idle = append(p.idle, b)
	p.mutex.Unlock()
	<-p.lent
}

// stage copies the rows that are needed into pinned memory, if the frame is on the host.
func (j *deviceJob) stage(c *primary) error {
	if err := j.buffers.reserve(c, j.frameBytes, j.resultBytes); err != nil {
		return err
	}
	for i, plane := range j.planes {
		from, staged := j.job.In[i], j.buffers.staged[plane.start:]
		for place, row := range plane.rows {
			copy(staged[place*plane.pitch:], from.Data[int(row)*from.Stride:][:plane.rowBytes])
		}
	}
	return nil
}

// addresses returns what one of its tasks reads and writes.
func (j *deviceJob) addresses(t *task) (in [3]devicePlane, out cu.DevicePtr) {
	results := &j.buffers.results
	out = results[t.step%2].address + cu.DevicePtr(t.Start)
	if t.step == len(j.plan.Steps)-1 && j.writesOut() {
		out = addressOf(j.job.Out) + cu.DevicePtr(t.Start)
	}
	if t.step > 0 {
		parent := &j.plan.Steps[t.step-1][t.Parent]
		return planesOf(parent.Out, results[1-t.step%2].address+cu.DevicePtr(parent.Start)), out
	}
	for i, plane := range j.job.In {
		in[i] = devicePlane{cu.DevicePtr(plane.Device), plane.Stride}
		if j.onHost {
			in[i] = devicePlane{j.buffers.input.address + cu.DevicePtr(j.planes[i].start), j.planes[i].pitch}
		}
	}
	return in, out
}

// deliver takes the result to Out. A download leaves out the padding above and below the picture, if that is there.
func (j *deviceJob) deliver(stream cu.Stream) error {
	result, image := j.buffers.results[(len(j.plan.Steps)-1)%2].address, j.plan.Output()
	switch {
	case j.writesOut():
		return nil
	case j.staysOnDevice:
		return copyOnDevice(addressOf(j.job.Out), result, len(j.job.Out), stream)
	case !j.job.Padded || j.bottom-j.top == image.Height:
		return download(j.job.Out, result, stream)
	}
	rowBytes, _ := image.Strides()
	start, pitch := j.top*rowBytes, image.Height*rowBytes
	bytes, stripes := (j.bottom-j.top)*rowBytes, len(j.job.Out)/pitch
	return downloadStripes(j.job.Out[start:], result+cu.DevicePtr(start), bytes, pitch, stripes, stream)
}
