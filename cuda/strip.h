// The walk of a strip kernel down the source.
#ifndef STREAMD_CUDA_STRIP_H
#define STREAMD_CUDA_STRIP_H

#include "pass.h"

// A Step adds one row of the source to a thread's sums, each of which belongs to a row of the result.
typedef struct __attribute__((aligned(16))) {
    // The row to load for the step that is STRIP_AHEAD later. A block's first STRIP_AHEAD steps have nothing else.
    uint32_t row;
    // If this is not 0, the first sum is complete. It is that of the block's row completes - 1, and the others move up.
    uint32_t completes;
    float weights[2]; // for levels. With four sums, a second Step follows that has only the other two.
} Step;

#endif
