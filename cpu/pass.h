// What Go hands to the vector kernels. A bound pass holds no pointers: its tables and its scratch rows are
// offsets into two blocks, so Go can own all of the memory.
#ifndef STREAMD_PASS_H
#define STREAMD_PASS_H

#include <stddef.h>
#include <stdint.h>

#include "codes.h"

enum { BAND_ROWS = 16, RING_ROWS = 32, MAX_WINDOW = 128, MAX_VECTOR = 64, CACHE_LINE = 64 };

// How a Reader gets the pixels that it wants from a row of the source.
enum {
    READ_IN_PLACE,   // they are a run of RGB pixels already
    READ_NEIGHBOURS, // they are a run of 8-bit pixels that share their chroma in pairs
    READ_SAMPLES,    // they are picked as integers of up to 16 bits, and converted to uint8
    READ_WORDS,      // they are picked two bytes at a time, and left as they are

    // These go with MAKE_FROM_CAMERA. Each result is:
    READ_CAMERA_PIXELS,  // one pixel
    READ_CAMERA_RUN,     // one pixel, beside the last one, and a float
    READ_CAMERA_SQUARES, // the mean of four that share their chroma
    READ_CAMERA_PAIRS,   // any other blend of two taps each way
};

// How a row of content is made from what the Reader gives.
enum {
    MAKE_BY_MOVING,    // it is one such row
    MAKE_BY_BLENDING,  // from two taps each way, in 16-bit lanes
    MAKE_BY_BLENDING_FLOATS,
    MAKE_DIRECTLY,     // by moving or blending uint8, from the source to three planes in one loop
    MAKE_FROM_CAMERA,  // likewise, in the quicker loops for 8-bit YUV
    MAKE_BY_FILTERING, // from any number of taps, in float32
    MAKE_BY_WARPING,
    MAKE_BY_WARPING_AND_BLENDING,
};

typedef struct {
    int32_t plane, offset, step, shift_y, row_bytes;
    // Each vector of taps is the union of this many windows on the row, each a start and a shuffle.
    int32_t windows, shuffle_bytes;
    size_t starts, shuffles;
} Component;

// Blend describes a row of taps: two for each value if paired, else one. With fractions, that is a pair blended already.
typedef struct {
    int32_t taps, paired, fractions;
    size_t weights;
} Blend;

typedef struct {
    int32_t how, type, columns;
    // It gives 3 planes with a step of 1, or 1 plane with a step of 3, or 1 and 1 for a single channel.
    int32_t planes, step, reversed, mirrored;
    int32_t skip; // pixels that it makes before the first that is wanted
    Component components[CHANNELS];
    Blend blend;
    int32_t model, sample_bytes, left_shift;
    int32_t woven; // it picks U and V as one word
    int16_t luma, bias, first_v, middle_u, middle_v, last_u;
    int32_t floors; // each product of chroma is rounded down to a level
} Reader;

// RowTap names the two rows behind a row of content.
typedef struct {
    int32_t first, second;
    float weight;
} RowTap;

// Taps is plan.Taps.
typedef struct {
    int32_t count;
    size_t first, weights;
} Taps;

typedef struct {
    Taps across, down; // across counts values, not pixels, and has the weights of four columns side by side
    int32_t rounds, step; // step is that of its results, which are uint8 if it rounds those
    // Scratch. A band has a row of floats for each lane, each with its planes a span apart.
    size_t ring, ring_pitch, band, band_pitch, lanes, results;
    int32_t in_span, out_span;
} Filter;

typedef struct {
    double matrix[6]; // to the canvas, which is the source in a border of fill
    float fill;
    int32_t nearest, type, top, width, height;
    int32_t near; // every place fits 16.16 bits
    Blend blend;
    size_t columns, column_x, column_y;
    size_t canvas, canvas_pitch, places; // scratch
} Warp;

// Op is plan.Op.
typedef struct {
    int32_t kind;
    float matrix[CHANNELS][CHANNELS + 1], factor, top;
    uint8_t whole;
} Op;

typedef struct {
    size_t batches, rows, columns, size; // no batches means that there is none
} Transposition;

typedef struct {
    Transposition transposition;
    Reader reader;
    Filter filter;
    Warp warp;
    // Content is made in the source's orientation: rows of columns pixels, which transpose then swaps.
    int32_t make, rows, columns, transpose;
    int32_t direct_rows; // are made in the tensor itself, since they need no more work and may spill into the content below
    int32_t upward;      // row_taps go from the last row of content to the first
    int32_t finishes;    // MAKE_DIRECTLY or MAKE_FROM_CAMERA has the tensor for its output
    size_t row_taps;     // the last is there twice, so that each has one after it
    int32_t left, top, width, height; // the content
    float fill;

    int32_t op_count, measured;
    size_t ops;
    double scale[CHANNELS], offset[CHANNELS];
    int32_t doubles, floor;
    int32_t out_type, out_width, out_height, out_planes, out_step;
    size_t out_gap; // bytes between its planes
    int32_t padded; // it holds its padding already

    // Scratch. Each holds four rows of any type, a pitch apart.
    size_t pitch, cached[2], read, made, separated, computed[2], shuffled, padding;
    size_t turned, turned_pitch, band;
} Pass;

typedef struct {
    const Pass *pass;
    const uint8_t *tables;
    uint8_t *scratch;
    const uint8_t *planes[CHANNELS];
    ptrdiff_t strides[CHANNELS];
    uint8_t *out;
} Work;

typedef void PassKernel(const Work *work);

#endif
