// What Go hands to the vector kernels. A bound pass holds no pointers: tables and scratch rows are
// offsets into one arena, so Go can own all of the memory.
#ifndef STREAMD_PASS_H
#define STREAMD_PASS_H

#include <stddef.h>
#include <stdint.h>

enum { CHANNELS = 3, BAND_ROWS = 16, MAX_WINDOW = 128 };

// An element type is its size in bytes.
enum { U8 = 1, F16 = 2, F32 = 4 };

// Where the rows of a pass's content come from.
enum {
    READ_IN_PLACE, // the source's own rows, when it is RGB and nothing moves
    READ_INTEGERS, // gathered, converted to RGB and blended in 16-bit lanes
    READ_FLOATS,   // blended in float32
};

// RowTap names the two source rows behind a row of content.
typedef struct {
    int32_t first, second;
    float weight;
} RowTap;

typedef struct {
    int32_t plane, offset, step, shift_y, row_bytes;
    // Each vector of taps is the union of this many windows on the row, each a start and a shuffle.
    int32_t windows;
    size_t starts, shuffles;
} Component;

typedef struct {
    int32_t read, in_type, out_type, out_planar;
    int32_t out_width, out_height;
    int32_t left, top, width, height; // the content
    float fill, scale[CHANNELS], offset[CHANNELS];

    Component components[CHANNELS];
    // Content is made in the source's orientation: rows of columns values, which transpose then swaps.
    int32_t rows, columns, transpose;
    size_t row_taps;
    int32_t taps;   // in a row: two for each column if paired, else one
    int32_t paired; // false when no column blends
    size_t column_weights, column_offsets;

    int32_t convert_color, left_shift;
    int16_t luma, bias, first_v, middle_u, middle_v, last_u;

    // Scratch. Each holds three channels, a pitch apart.
    size_t pitch, cached[2], blended, shuffled, padding, widened, band;
    size_t turned, turned_pitch;
} Pass;

typedef struct {
    const Pass *pass;
    uint8_t *arena;
    const uint8_t *planes[CHANNELS];
    ptrdiff_t strides[CHANNELS];
    uint8_t *out;
} Work;

void streamd_pass_avx2(const Work *work);
void streamd_pass_avx512(const Work *work);

#endif
