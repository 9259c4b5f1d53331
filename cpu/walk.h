// One pass, row by row. Each instruction set includes this after defining its vector operations.
#include <string.h>

static inline const uint8_t *source_row(const Work *w, int component, int y) {
    const Component *at = &w->pass->components[component];
    return w->planes[at->plane] + (y >> at->shift_y) * w->strides[at->plane];
}

// clang-format off
#include "sample.h"
#include "convert.h"
#include "sample_float.h"
// clang-format on

// Line is one row of content. If interleaved, all of it is in the first channel.
typedef struct {
    const uint8_t *channels[CHANNELS];
    int type, interleaved;
} Line;

typedef struct {
    const Work *work;
    int cached_rows[2];
    int planes, pixel_values; // of the tensor: 3 and 1, or 1 and 3
    Affine affines[CHANNELS];
} Walk;

static Line planar_line(const uint8_t *first, size_t pitch, int type) {
    return (Line){{first, first + pitch, first + 2 * pitch}, type, 0};
}

// Returns source row y, sampled. Two rows are kept, since neighbouring rows of content often share them.
static TARGET const uint8_t *sampled_row(Walk *walk, int y, int keep, int later_y) {
    const Work *w = walk->work;
    int slot = walk->cached_rows[1] == y;
    if (walk->cached_rows[slot] != y) {
        slot = walk->cached_rows[0] == keep;
        walk->cached_rows[slot] = y;
        if (w->pass->read == READ_FLOATS) sample_floats(w, y, w->arena + w->pass->cached[slot]);
        else sample_integers(w, y, later_y, w->arena + w->pass->cached[slot]);
    }
    return w->arena + w->pass->cached[slot];
}

static TARGET Line resample_row(Walk *walk, int row, uint8_t *out, size_t pitch) {
    const Work *w = walk->work;
    const Pass *p = w->pass;
    const RowTap *tap = (const RowTap *)(w->arena + p->row_taps) + row;
    const RowTap *later = row + 1 < p->rows ? tap + 1 : tap;
    const uint8_t *upper = sampled_row(walk, tap->first, tap->second, later->first);
    const uint8_t *lower = sampled_row(walk, tap->second, tap->first, later->second);
    for (int c = 0; c < CHANNELS; c++)
        (p->read == READ_FLOATS ? blend_floats : blend_integers)(w, upper + c * p->pitch, lower + c * p->pitch, tap->weight,
                                                                 out + c * pitch);
    return planar_line(out, pitch, p->read == READ_FLOATS ? F32 : U8);
}

static Line line_in_place(const Work *w, int row) {
    const Pass *p = w->pass;
    return (Line){{source_row(w, 0, row), source_row(w, 1, row), source_row(w, 2, row)},
                  p->in_type,
                  p->components[0].step != p->in_type};
}

// Returns a row of a picture that is stored on its side. Its columns were all made before the first
// row was asked for, and are transposed a band at a time.
static TARGET Line turned_line(const Work *w, int row) {
    const Pass *p = w->pass;
    const size_t band_pitch = CHANNELS * p->pitch, turned_pitch = CHANNELS * p->turned_pitch;
    uint8_t *band = w->arena + p->band;
    if (row % BAND_ROWS == 0)
        for (int c = 0; c < CHANNELS; c++)
            for (int x = 0; x < p->width; x += BAND_ROWS)
                transpose_block(band + c * p->pitch + x, band_pitch,
                                w->arena + p->turned + x * turned_pitch + c * p->turned_pitch + row, turned_pitch);
    return planar_line(band + row % BAND_ROWS * band_pitch, p->pitch, U8);
}

static TARGET Line reorder(const Work *w, Line line) {
    const Pass *p = w->pass;
    void *a = w->arena + p->shuffled, *b = w->arena + p->shuffled + p->pitch, *c = w->arena + p->shuffled + 2 * p->pitch;
    const void *const *from = (const void *const *)line.channels;
    if (line.interleaved) BY_SIZE(separate, line.type, from[0], a, b, c, p->width);
    else BY_SIZE(interleave, line.type, a, from[0], from[1], from[2], p->width);
    return planar_line(a, p->pitch, line.type);
}

// Writes row y of the tensor: the line between its padding, or only padding.
static TARGET void write_row(const Walk *walk, int y, const Line *content) {
    const Work *w = walk->work;
    const Pass *p = w->pass;
    const size_t pixel = walk->pixel_values * p->out_type, row = p->out_width * pixel;
    const size_t left = p->left * pixel, right = (p->left + p->width) * pixel;
    Line line;
    if (content) line = content->interleaved == p->out_planar ? reorder(w, *content) : *content;
    for (int c = 0; c < walk->planes; c++) {
        uint8_t *to = w->out + ((size_t)c * p->out_height + y) * row;
        const uint8_t *padding = w->arena + p->padding + c * p->pitch;
        if (!content) {
            memcpy(to, padding, row);
            continue;
        }
        if (left) memcpy(to, padding, left);
        convert(to + left, p->out_type, line.channels[c], line.type, p->width * walk->pixel_values, &walk->affines[c]);
        if (right < row) memcpy(to + right, padding, row - right);
    }
}

static TARGET void prepare(Walk *walk) {
    const Work *w = walk->work;
    const Pass *p = w->pass;
    float *fill = (float *)(w->arena + p->shuffled);
    const int values = p->out_width * walk->pixel_values;
    for (int i = 0; i < values; i++) fill[i] = p->fill;
    for (int c = 0; c < walk->planes; c++) {
        Affine *affine = &walk->affines[c];
        for (int i = 0; i < CHANNELS * LANES_32; i++) {
            const int channel = p->out_planar ? c : i % CHANNELS;
            affine->scale[i] = p->scale[channel], affine->offset[i] = p->offset[channel];
        }
        convert(w->arena + p->padding + c * p->pitch, p->out_type, (const uint8_t *)fill, F32, values, affine);
    }
}

TARGET void ENTRY(const Work *w) {
    const Pass *p = w->pass;
    Walk walk = {w, {-1, -1}, p->out_planar ? CHANNELS : 1, p->out_planar ? 1 : CHANNELS};
    prepare(&walk);
    if (p->transpose)
        for (int row = 0; row < p->rows; row++)
            resample_row(&walk, row, w->arena + p->turned + row * CHANNELS * p->turned_pitch, p->turned_pitch);
    for (int y = 0; y < p->out_height; y++) {
        const int row = y - p->top;
        if (row < 0 || row >= p->height) {
            write_row(&walk, y, NULL);
            continue;
        }
        const Line line = p->read == READ_IN_PLACE ? line_in_place(w, row)
                          : p->transpose           ? turned_line(w, row)
                                                   : resample_row(&walk, row, w->arena + p->blended, p->pitch);
        write_row(&walk, y, &line);
    }
}
