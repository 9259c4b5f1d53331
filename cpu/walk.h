// One pass, row by row. Each instruction set includes this after defining its vector operations.

// clang-format off
#include "vector.h"
#include "convert.h"
#include "reorder.h"
#include "sample.h"
#include "direct.h"
#include "camera.h"
#include "floats.h"
#include "read.h"
#include "filter.h"
#include "ops.h"
#include "write.h"
#include "warp.h"
// clang-format on

typedef struct {
    const Work *work;
    int cached_rows[2];
    Line moved;
    int turned_type;
    Ring ring;
    Writer writer;
} Walk;

// Returns the taps of row y. Two rows are kept, since neighbouring rows of content often share them.
static TARGET const uint8_t *taps_of_row(Walk *walk, int y, int keep, int later_y) {
    const Work *w = walk->work;
    const Pass *p = w->pass;
    int slot = walk->cached_rows[1] == y;
    if (walk->cached_rows[slot] != y) {
        slot = walk->cached_rows[0] == keep;
        walk->cached_rows[slot] = y;
        if (p->make == MAKE_BY_BLENDING) pick_row(w, y, later_y, AS_TAPS, w->scratch + p->cached[slot], p->pitch);
        else warp_taps(w, y, w->scratch + p->cached[slot]);
    }
    return w->scratch + p->cached[slot];
}

// Makes count rows of content from row on, by MAKE_DIRECTLY or MAKE_FROM_CAMERA.
static TARGET void make_rows(Walk *walk, int row, int count, Output output) {
    const Work *w = walk->work;
    const RowTap *taps = (const RowTap *)(w->tables + w->pass->row_taps) + row;
    if (w->pass->make == MAKE_FROM_CAMERA) {
        camera_loops(&w->pass->reader)[output.type](w, taps, count, output, &walk->cached_rows[0]);
        return;
    }
    for (int i = 0; i < count; i++, output.first += output.later) direct_row(w, taps[i], taps[i + 1], output);
}

static TARGET Line make_row(Walk *walk, int row) {
    const Work *w = walk->work;
    const Pass *p = w->pass;
    if (p->make == MAKE_BY_FILTERING) return filter_row(w, &walk->ring, row);
    if (p->make == MAKE_DIRECTLY || p->make == MAKE_FROM_CAMERA) {
        make_rows(walk, row, 1, (Output){w->scratch + p->made, p->pitch, 0, U8});
        return line_at(w->scratch + p->made, p->pitch, U8, 1);
    }
    const RowTap *tap = (const RowTap *)(w->tables + p->row_taps) + row, *later = tap + 1;
    const int direct = row < p->direct_rows;
    uint8_t *out = direct ? tensor_pixel(w, p->left, p->top + row) : w->scratch + p->made;
    const size_t pitch = direct ? plane_bytes(p) : p->pitch;
    if (p->make == MAKE_BY_MOVING || p->make == MAKE_BY_WARPING) {
        if (row == 0 || tap->first != tap[-1].first)
            walk->moved = p->make == MAKE_BY_MOVING ? read_row(w, tap->first, later->first, out, pitch)
                                                    : warp_row(w, tap->first, out);
        return walk->moved;
    }
    if (p->make == MAKE_BY_BLENDING_FLOATS) {
        for (int c = 0; c < p->reader.planes; c++) blend_floats(w, c, *tap, *later, out + c * pitch);
        return line_at(out, p->reader.planes == 1 ? 0 : pitch, F32, p->reader.step);
    }
    const int warped = p->make == MAKE_BY_WARPING_AND_BLENDING, planes = warped ? CHANNELS : p->reader.planes;
    const uint8_t *upper = taps_of_row(walk, tap->first, tap->second, later->first);
    const uint8_t *lower = taps_of_row(walk, tap->second, tap->first, later->second);
    for (int c = 0; c < planes; c++)
        blend_taps(w, warped ? &p->warp.blend : &p->reader.blend, upper + c * p->pitch, lower + c * p->pitch,
                   tap->weight, out + c * pitch);
    return line_at(out, planes == 1 ? 0 : pitch, U8, warped ? 1 : p->reader.step);
}

// A picture that is stored on its side is made whole, and then transposed a band at a time.
static TARGET void make_turned(Walk *walk) {
    const Work *w = walk->work;
    const Pass *p = w->pass;
    for (int row = 0; row < p->rows; row++) {
        const Line line = planar(w, &walk->writer.weaves, make_row(walk, row), p->columns);
        walk->turned_type = line.type;
        for (int c = 0; c < CHANNELS; c++)
            memcpy(w->scratch + p->turned + (row * CHANNELS + c) * p->turned_pitch, line.channels[c],
                   p->columns * SIZES[line.type]);
    }
}

// Rows must be asked for in order.
static TARGET Line content_row(Walk *walk, int row) {
    const Work *w = walk->work;
    const Pass *p = w->pass;
    if (!p->transpose) return make_row(walk, row);
    const size_t band_pitch = CHANNELS * p->pitch, size = SIZES[walk->turned_type];
    uint8_t *band = w->scratch + p->band;
    for (int c = 0; row % BAND_ROWS == 0 && c < CHANNELS; c++)
        transpose(band + c * p->pitch, band_pitch, w->scratch + p->turned + c * p->turned_pitch + row * size,
                  CHANNELS * p->turned_pitch, (p->width + MAX_VECTOR - 1) / MAX_VECTOR * MAX_VECTOR, BAND_ROWS, size);
    return line_at(band + row % BAND_ROWS * band_pitch, p->pitch, walk->turned_type, 1);
}

static TARGET float mean_gray(Walk *walk) {
    const Work *w = walk->work;
    const Pass *p = w->pass;
    double sum = 0;
    for (int row = 0; row < p->height; row++) {
        const Line line = apply_ops(w, &walk->writer, content_row(walk, row), p->width, p->measured, NULL, 0);
        sum += sum_of_grays((const Op *)(w->tables + p->ops) + p->measured, line.channels[0], p->pitch, p->width);
    }
    return sum / ((double)p->width * p->height);
}

TARGET void ENTRY(pass)(const Work *w) {
    const Pass *p = w->pass;
    if (p->transposition.batches) {
        run_transposition(w->out, w->planes[0], &p->transposition);
        return;
    }
    Walk walk = {.work = w, .cached_rows = {-1, -1}};
    memset(walk.ring.rows, -1, sizeof walk.ring.rows);
    prepare_writer(w, &walk.writer);
    if (p->make >= MAKE_BY_WARPING) paint_canvas(w, &walk.writer.weaves);
    if (p->transpose) make_turned(&walk);
    if (p->measured >= 0) walk.writer.mean = mean_gray(&walk);
    if (p->finishes) {
        const size_t row_bytes = p->out_width * pixel_bytes(p);
        make_rows(&walk, 0, p->rows, (Output){tensor_pixel(w, p->left, p->top), plane_bytes(p), row_bytes, p->out_type});
    }
    for (int row = 0; !p->finishes && row < p->height; row++) {
        uint8_t *out = tensor_pixel(w, p->left, p->top + (p->upward ? p->height - 1 - row : row));
        write_line(w, &walk.writer, content_row(&walk, row), p->width, out, plane_bytes(p));
    }
    if (lacks_padding(p)) write_padding(w);
}
