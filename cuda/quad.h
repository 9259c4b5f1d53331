// A pass over a YUV or grey frame with at most two taps each way, as the quad kernels read it. Each uint64_t is a
// device address.
#ifndef STREAMD_CUDA_QUAD_H
#define STREAMD_CUDA_QUAD_H

#include "pass.h"

// A thread makes QUAD neighbours in each of QUAD_ROWS rows, and a block is a warp wide.
enum { QUAD_ROWS = 2, QUAD_BLOCK_WIDTH = 32, QUAD_BLOCK_HEIGHT = THREADS / QUAD_BLOCK_WIDTH };

// RowTaps names rows of the planes as they lie on the device, where those that no tap reads may be left out.
typedef struct __attribute__((aligned(16))) {
    uint32_t luma[2], chroma[2];
    float weights[2]; // for levels
} RowTaps;

typedef struct __attribute__((aligned(16))) {
    uint64_t in[CHANNELS], out;
    // These have an entry for each column of the result. Padding has a first column of -1, and no weight.
    uint64_t first_columns, column_weights[2];
    uint64_t rows; // RowTaps, for each row of the content
    uint32_t strides[CHANNELS], luma_step, chroma_step, chroma_shift, second_column;
    uint32_t v_first; // in a pair of chroma samples, whose address is in[1]
    Depth depth;
    int32_t top, height, rounds;
    Color color;
    float fill, scale[CHANNELS], offset[CHANNELS];
    int32_t out_type, out_width, out_height, out_planar;
} Quad;

// Quads is a launch's parameter, which lies in constant memory and so costs no thread a load. It may have 4 KiB.
enum { QUADS = 16 };
typedef struct {
    Quad passes[QUADS];
} Quads;

#endif
