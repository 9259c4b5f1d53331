//go:build amd64 || arm64

package cpu

/*
#include "suppression.h"

static int run_suppression(void *kernel, Suppression s, uint8_t *boxes, uint8_t *scores, int32_t *classes,
		float *thresholds, uint8_t *scratch, Box *kept) {
	Selection selection = {&s, boxes, scores, classes, thresholds, scratch, kept};
	return ((SuppressionKernel *)kernel)(&selection);
}
*/
import "C"

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/streamd-io/streamd/internal/plan"
)

var suppressionScratch = sync.Pool{New: func() any { return new(block) }}

// vectorSuppress takes an instruction set's SuppressionKernel.
func vectorSuppress(kernel unsafe.Pointer) func(*plan.Suppression) [][]plan.Box {
	return func(s *plan.Suppression) [][]plan.Box {
		var l layout
		most := min(s.MaxDetections, s.Count)
		c := C.Suppression{
			count: C.int32_t(s.Count), score_count: C.int32_t(s.ScoreCount), iou: C.float(s.IoU),
			centered: flag(s.Centered), objectness: flag(s.Objectness), agnostic: flag(s.Agnostic),
			last_threshold: C.int32_t(len(s.Thresholds) - 1), least_threshold: C.float(slices.Min(s.Thresholds)),
			max_candidates: C.int32_t(s.MaxCandidates), max_detections: C.int32_t(most),
			candidates: l.reserve(s.Count * C.sizeof_Box), keys: l.reserve(2 * s.Count * 8),
			blocks: l.reserve((most/C.BLOCK_BOXES + C.BUCKETS) * C.sizeof_Block),
		}
		keptAt := l.reserve(most * C.sizeof_Box)
		scratch := suppressionScratch.Get().(*block)
		defer suppressionScratch.Put(scratch)
		scratch.resize(l.scratch)
		kept := unsafe.Pointer(&(*scratch)[keptAt])

		rows := make([][]plan.Box, s.Rows)
		for row := range rows {
			c.boxes, c.scores = fieldOf(&s.Boxes, row), fieldOf(&s.Scores, row)
			var classes *C.int32_t
			if s.Classes != nil {
				classes = (*C.int32_t)(&s.Classes[row*s.Count])
			}
			count := C.run_suppression(kernel, c, (*C.uint8_t)(&s.Boxes.Data[0]), (*C.uint8_t)(&s.Scores.Data[0]),
				classes, (*C.float)(&s.Thresholds[0]), (*C.uint8_t)(&(*scratch)[0]), (*C.Box)(kept))
			rows[row] = slices.Clone(unsafe.Slice((*plan.Box)(kept), count))
		}
		return rows
	}
}

func fieldOf(f *plan.Field, row int) C.Field {
	return C.Field{typeCode(f.DType), C.ptrdiff_t(f.Offset + row*f.Row), C.ptrdiff_t(f.Step), C.ptrdiff_t(f.Stride)}
}
