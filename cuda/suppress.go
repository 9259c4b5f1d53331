//go:build cuda

package cuda

// #include "pass.h"
// #include "suppression.h"
import "C"

import (
	"cmp"
	"math/bits"
	"slices"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/streamd-io/streamd/internal/ceil"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
)

// selection is a suppression on a slot. Its scratch is the slot's first result, and its counts and boxes the second.
type selection struct {
	*plan.Suppression
	slot       *slot
	most, keys int // for each row
	counts     []int32
}

// Suppress takes a side slot, and does its waiting on the caller's goroutine.
func (e *executor) Suppress(s *plan.Suppression) ([][]plan.Box, error) {
	w := selection{s, <-e.idleSide, min(s.MaxDetections, s.Count), 1 << bits.Len(uint(s.Count-1)), make([]int32, s.Rows)}
	defer func() { e.idleSide <- w.slot }()
	candidateBytes, resultBytes := roundUp(s.Rows*s.Count*C.sizeof_Box), room(w.counts)+s.Rows*w.most*C.sizeof_Box
	upload := roundUp(C.sizeof_Suppression) + room(s.Boxes.Data) + room(s.Classes) + room(s.Thresholds) + room(w.counts)
	if !w.isOneTensor() {
		upload += room(s.Scores.Data)
	}
	// The result comes back to where the reply left from.
	results := [2]int{candidateBytes + 8*s.Rows*w.keys, resultBytes}
	if err := w.slot.reserve(&e.primary, max(upload, resultBytes), results); err != nil {
		return nil, err
	}
	description := w.pack(candidateBytes)
	if err := e.do(func() error { return w.run(e.kernels, description, upload, resultBytes) }); err != nil {
		return nil, err
	}
	copy(w.counts, unsafe.Slice((*int32)(unsafe.Pointer(&w.slot.staged[0])), s.Rows))
	boxes := unsafe.Slice((*plan.Box)(unsafe.Pointer(&w.slot.staged[room(w.counts)])), s.Rows*w.most)
	rows := make([][]plan.Box, s.Rows)
	for row, count := range w.counts {
		rows[row] = slices.Clone(boxes[row*w.most:][:count])
	}
	return rows, nil
}

func (w *selection) isOneTensor() bool {
	return &w.Boxes.Data[0] == &w.Scores.Data[0] && len(w.Boxes.Data) == len(w.Scores.Data)
}

func (w *selection) pack(candidateBytes int) cu.DevicePtr {
	p := w.slot.packer()
	boxes := pack(p, w.Boxes.Data)
	scores, classes := boxes, cu.DevicePtr(0)
	if !w.isOneTensor() {
		scores = pack(p, w.Scores.Data)
	}
	if w.Classes != nil {
		classes = pack(p, w.Classes)
	}
	scratch, result := C.uint64_t(w.slot.results[0].address), C.uint64_t(w.slot.results[1].address)
	return pack(p, []C.Suppression{{
		boxes: fieldOf(&w.Boxes, boxes), scores: fieldOf(&w.Scores, scores), classes: C.uint64_t(classes),
		thresholds: C.uint64_t(pack(p, w.Thresholds)), count: C.int32_t(w.Count), centered: flag(w.Centered),
		score_count: C.int32_t(w.ScoreCount), objectness: flag(w.Objectness),
		last_threshold: C.int32_t(len(w.Thresholds) - 1), agnostic: flag(w.Agnostic), iou: C.float(w.IoU),
		max_candidates: C.int32_t(w.MaxCandidates), max_detections: C.int32_t(w.most), key_count: C.int32_t(w.keys),
		found: C.uint64_t(pack(p, w.counts)), candidates: scratch, keys: scratch + C.uint64_t(candidateBytes),
		kept_counts: result, kept: result + C.uint64_t(room(w.counts)),
	}})
}

func fieldOf(f *plan.Field, data cu.DevicePtr) C.Field {
	first := C.uint64_t(data) + C.uint64_t(f.Offset*f.DType.Size())
	return C.Field{first, flag(f.DType == tensor.Float16), C.int32_t(f.Row), C.int32_t(f.Step), C.int32_t(f.Stride)}
}

func (w *selection) run(k kernels, description cu.DevicePtr, upload, resultBytes int) error {
	s := w.slot
	if err := s.upload(upload, s.stream); err != nil {
		return err
	}
	blocks := []int{ceil.Div(w.Count, C.THREADS), 1, 1}
	for i, name := range []string{"nms_decode", "nms_rank", "nms_suppress"} {
		err := k.run(name, [3]int{blocks[i], 1, w.Rows}, C.THREADS, unsafe.Pointer(&description), s.stream)
		if err != nil {
			return err
		}
	}
	if err := cmp.Or(download(s.staged[:resultBytes], s.results[1].address, s.stream), s.finish()); err != nil {
		return err
	}
	return s.wait()
}
