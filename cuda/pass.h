// One pass as the kernels read it. Go fills it in and uploads it with the frame. Each uint64_t is a device address.
#ifndef STREAMD_CUDA_PASS_H
#define STREAMD_CUDA_PASS_H

#include <stdint.h>

#include "codes.h"

enum { BLOCK_WIDTH = 64, BLOCK_HEIGHT = 4, THREADS = BLOCK_WIDTH * BLOCK_HEIGHT, TILE_ELEMENTS = 2048 };

typedef struct {
    uint64_t first;
    int32_t stride, step, shift_x, shift_y;
} Component;

typedef struct {
    int32_t converts, floors;
    float luma, bias, neutral, first_v, middle_u, middle_v, last_u;
} Color;

typedef struct {
    double matrix[6];
    int32_t used, nearest, rounds, left, top, right, bottom;
    float fill;
} Warp;

typedef struct {
    uint64_t first, weights;
    int32_t count;
} Taps;

// Op is plan.Op.
typedef struct {
    int32_t kind;
    float matrix[CHANNELS][CHANNELS + 1], factor, top;
    uint8_t whole;
} Op;

// Range is where values saturate, in both precisions.
typedef struct {
    double low, high;
    float narrow_low, narrow_high;
} Range;

typedef struct {
    uint32_t batches, rows, columns, tile_rows, tile_columns;
} Transposition;

typedef struct {
    Component in[CHANNELS];
    int32_t in_type, sample_shift, sample_mask;
    Color color;
    Warp warp;
    Taps columns, rows;
    int32_t transpose, rounds;
    Range in_range;
    int32_t left, top, width, height; // the content
    float fill;

    uint64_t ops;
    int32_t op_count, measured;
    int64_t gray_sum; // in fixed point, left here by the kernel that measures
    double scale[CHANNELS], offset[CHANNELS];
    float narrow_scale[CHANNELS], narrow_offset[CHANNELS];
    int32_t floor;

    Range out_range;
    int32_t out_type, out_width, out_height, out_channels, out_planar;
    uint64_t out;
    Transposition transposition;
} Pass;

#endif
