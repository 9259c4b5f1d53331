//go:build cuda

package cuda

/*
#include <cuda.h>

static CUresult upload_rows(CUdeviceptr to, size_t pitch, const void *from, size_t bytes, size_t count, CUstream on) {
	const CUDA_MEMCPY2D copy = {
		.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = from, .srcPitch = bytes,
		.dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = to, .dstPitch = pitch, .WidthInBytes = bytes, .Height = count,
	};
	return cuMemcpy2DAsync(&copy, on);
}
*/
import "C"

import (
	"unsafe"

	"gorgonia.org/cu"
)

// patchBytes is the room that a task's patches take in a packer.
func (t *task) patchBytes() (size int) {
	for _, patch := range t.Patches {
		size += room(patch.Data)
	}
	return size
}

// paste queues copies of the patches of some passes into their results. They come straight from pinned memory,
// because a copy within the device may refuse a pitch that the driver has not chosen.
func (p *packer) paste(work []assignment, stream cu.Stream) error {
	for _, a := range work {
		for _, patch := range a.Patches {
			_, out := a.owner.addresses(a.task)
			pitch, plane := a.Out.Strides()
			to := C.CUdeviceptr(out) + C.CUdeviceptr(patch.Plane*plane+patch.Start)
			from := unsafe.Pointer(&p.memory[p.used])
			pack(p, patch.Data)
			rows := C.size_t(len(patch.Data) / patch.RowBytes)
			result := C.upload_rows(to, C.size_t(pitch), from, C.size_t(patch.RowBytes), rows, handle[C.CUstream](stream))
			if err := check(result); err != nil {
				return while("erasing a rectangle", err)
			}
		}
	}
	return nil
}
