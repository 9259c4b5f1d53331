//go:build cuda

package cuda

import (
	"sync"

	"gorgonia.org/cu"

	"github.com/streamd-io/streamd/internal/plan"
)

// flight is a job while the device has it. Its berth holds its frame and its results.
type flight struct {
	job *plan.Job
	*program
	berth  *buffers
	dock   *dock // that the berth is from
	landed chan error
}

// dock lends a limited number of berths. The last to come back is the first to go out, so that no more get memory than are needed.
type dock struct {
	lent  chan struct{}
	mutex sync.Mutex
	idle  []*buffers
}

func (d *dock) take() *buffers {
	d.lent <- struct{}{}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	last := len(d.idle) - 1
	if last < 0 {
		return &buffers{}
	}
	berth := d.idle[last]
	d.idle = d.idle[:last]
	return berth
}

func (d *dock) giveBack(berth *buffers) {
	d.mutex.Lock()
	d.idle = append(d.idle, berth)
	d.mutex.Unlock()
	<-d.lent
}

// stage copies the rows that are needed into pinned memory, if the frame is on the host.
func (f *flight) stage(c *primary) error {
	if err := f.berth.reserve(c, f.frameBytes, f.resultBytes); err != nil {
		return err
	}
	for i, plane := range f.planes {
		from := f.job.In[i]
		for place, row := range plane.rows {
			copy(f.berth.staged[plane.start+place*plane.rowBytes:], from.Data[int(row)*from.Stride:][:plane.rowBytes])
		}
	}
	return nil
}

// addresses returns what one of its tasks reads and writes.
func (f *flight) addresses(t *task) (in [3]devicePlane, out cu.DevicePtr) {
	results := &f.berth.results
	out = results[t.step%2].address + cu.DevicePtr(t.Start)
	if t.step > 0 {
		parent := &f.plan.Steps[t.step-1][t.Parent]
		return planesOf(parent.Out, results[1-t.step%2].address+cu.DevicePtr(parent.Start)), out
	}
	for i, plane := range f.job.In {
		if in[i] = (devicePlane{cu.DevicePtr(plane.Device), plane.Stride}); f.onHost {
			in[i] = devicePlane{f.berth.input.address + cu.DevicePtr(f.planes[i].start), f.planes[i].rowBytes}
		}
	}
	return in, out
}

// download leaves out the padding above and below the picture, if the job has that already.
func (f *flight) download(stream cu.Stream) error {
	result, image := f.berth.results[(len(f.plan.Steps)-1)%2].address, f.plan.Output()
	if !f.job.Padded || f.bottom-f.top == image.Height {
		return download(f.job.Out, result, stream)
	}
	rowBytes, _ := image.Strides()
	start, pitch := f.top*rowBytes, image.Height*rowBytes
	return downloadStripes(f.job.Out[start:], result+cu.DevicePtr(start), (f.bottom-f.top)*rowBytes, pitch, len(f.job.Out)/pitch, stream)
}
