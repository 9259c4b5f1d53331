// One pass as the kernels read it. Go fills it in and uploads it with the frame. Each uint64_t is a device address.
#ifndef STREAMD_CUDA_PASS_H
#define STREAMD_CUDA_PASS_H

#include <stdint.h>

#include "codes.h"

enum { BLOCK_WIDTH = 32, BLOCK_HEIGHT = 8, THREADS = BLOCK_WIDTH * BLOCK_HEIGHT, TILE_ELEMENTS = 2048 };

// A thread of the direct kernels makes so many pixels of a column, and reads the pass once for them all.
enum { DIRECT_ROWS = 4 };

// A level, read as a float, is its value times 2^-149. Weights for levels are multiplied by 2^WEIGHT_EXPONENT, which
// leaves their sums 2^SUM_EXPONENT too small.
enum { WEIGHT_EXPONENT = 125, SUM_EXPONENT = 149 - WEIGHT_EXPONENT };

typedef struct {
    uint64_t first;
    int32_t stride, step, shift_x, shift_y;
} Component;

// With floors, these are plan.Color's numbers. Without, they take lifted samples to values from 0 to 1, and each
// channel's bias allows for the middle of the chroma range.
typedef struct {
    int32_t converts, floors;
    float luma, bias[CHANNELS], first_v, middle_u, middle_v, last_u;
} Color;

// A sample of 16 bits is stored >> shift & mask. Lifting any sample moves it to the top of 24 bits.
typedef struct {
    uint32_t shift, mask, lift;
} Depth;

typedef struct __attribute__((aligned(16))) {
    Component components[CHANNELS];
    Color color;
    Depth depth;
    int32_t type;
} Source;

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

// A block of the strip kernels has STRIP_THREADS threads, which each read QUAD neighbours in a row of the source.
// A thread has the loads of STRIP_AHEAD rows under way.
enum { QUAD = 4, STRIP_THREADS = 64, STRIP_WIDTH = QUAD * STRIP_THREADS, STRIP_AHEAD = 4 };

// The rows of results that a block makes, when a thread keeps two sums or four.
enum { STRIP_ROWS_2 = 6, STRIP_ROWS_4 = 8 };

// How a thread loads its neighbours: one sample at a time, or as vectors with half as much chroma as luma.
enum { SCATTERED, PLANAR, PAIRED };

// Strips divide a result into blocks, along the axes of the source.
typedef struct {
    uint64_t spans; // for each column of blocks, the first column of the source that it reads, and the end
    uint64_t steps; // for each row of blocks, step_count Steps
    int32_t count, width, step_count, layout, source_width;
} Strips;

typedef struct __attribute__((aligned(16))) {
    Source in;
    Warp warp;
    Taps columns, rows;
    Strips strips;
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
