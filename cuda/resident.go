//go:build cuda

package cuda

import (
	"errors"
	"unsafe"

	"gorgonia.org/cu"
)

const minResidentBytes = 2 << 20

// resident is the tables that some slots have on the device. They would be most of what a frame of NVDEC's sends over
// the bus, and seldom change. So each launch adds only its new ones, until the room is full and all are forgotten.
// One goroutine at a time may use it.
type resident struct {
	packer
	buffers  buffers
	uploaded int
	arrived  cu.Event // follows every upload so far
	slots    []*slot
}

func (r *resident) join(s *slot) (err error) {
	r.slots = append(r.slots, s)
	if len(r.slots) == 1 {
		r.arrived, err = cu.MakeEvent(cu.DisableTiming)
	}
	return while("creating an event", err)
}

// close may be called again.
func (r *resident) close() error {
	err := r.buffers.free()
	if r.arrived != (cu.Event{}) {
		err = errors.Join(err, while("destroying an event", cu.DestroyEvent(&r.arrived)))
	}
	*r = resident{}
	return err
}

// makeRoom is for at most so many more bytes.
func (r *resident) makeRoom(size int) error {
	if r.known != nil && r.used+size <= len(r.memory) {
		return nil
	}
	r.forget()
	for _, s := range r.slots { // whose kernels may still read the old tables
		if err := s.wait(); err != nil {
			return err
		}
	}
	if !r.buffers.hold(max(2*size, minResidentBytes), [2]int{}) {
		if err := r.buffers.grow(max(4*size, minResidentBytes), [2]int{}); err != nil {
			return err
		}
	}
	r.packer = *r.buffers.packer()
	r.known = map[uint64]int{}
	return nil
}

func (r *resident) forget() { r.packer, r.uploaded = packer{}, 0 }

// upload holds a stream back until all tables are there, also those that another stream has taken up.
func (r *resident) upload(stream cu.Stream) error {
	start, size := r.uploaded, r.used-r.uploaded
	if start > 0 {
		if err := stream.Wait(r.arrived, 0); err != nil {
			return while("waiting for tables", err)
		}
	}
	if size == 0 {
		return nil
	}
	r.uploaded = r.used
	to, from := r.address+cu.DevicePtr(start), unsafe.Pointer(&r.memory[start])
	if err := cu.MemcpyHtoDAsync(to, from, int64(size), stream); err != nil {
		return while("uploading", err)
	}
	return while("recording an event", r.arrived.Record(stream))
}

// pastePatches stages them after the tables, where they stay until their own copies have read them.
func (r *resident) pastePatches(work []assignment, stream cu.Stream) error {
	patches := packer{memory: r.memory, used: r.used}
	err := patches.paste(work, stream)
	r.used, r.uploaded = patches.used, patches.used
	return err
}
