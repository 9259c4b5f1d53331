// The loops for what cameras and most files give: 8-bit YUV, of which each result needs one pixel or four.
// Each goes from the source to an Output's three planes, a vector of 16-bit lanes at a time, over many rows.
// A row's last vector overlaps the one before it, so nothing is written beyond the row.

// clang-format off
#include "camera_rows.h"
#include "camera_move.h"
#include "camera_blend.h"
// clang-format on

typedef void CameraLoop(const Work *w, const RowTap *taps, int count, Output output, int *kept_row);

// Defines a loop with its Sampling as constants, for each type of output. Each is a function of its own,
// since in one large function the compiler shares out its registers badly.
#define TYPED(name, loop, TYPE, ...)                                                                              \
    static TARGET void name##_##TYPE(const Work *w, const RowTap *taps, int count, Output output, int *kept_row) { \
        loop(w, taps, count, output, (Sampling){__VA_ARGS__, TYPE}, kept_row);                                    \
    }
#define LOOPS(name, loop, ...)           \
    TYPED(name, loop, U8, __VA_ARGS__)   \
    TYPED(name, loop, F16, __VA_ARGS__)  \
    TYPED(name, loop, F32, __VA_ARGS__)  \
    static CameraLoop *const name[] = {[U8] = name##_U8, [F16] = name##_F16, [F32] = name##_F32};
#define FLOAT_LOOPS(name, loop, ...)     \
    TYPED(name, loop, F16, __VA_ARGS__)  \
    TYPED(name, loop, F32, __VA_ARGS__)  \
    static CameraLoop *const name[] = {[F16] = name##_F16, [F32] = name##_F32};
#define PICKING_LOOPS(name, ...) LOOPS(move_##name, move_pixels, __VA_ARGS__) LOOPS(blend_##name, blend_pixels, __VA_ARGS__)

FLOAT_LOOPS(run_planar, move_run, 0, 0, 0, 0)
FLOAT_LOOPS(run_woven, move_run, 1, 0, 0, 0)
LOOPS(halve_planar, halve_pixels, 0, 0, 0, 0)
LOOPS(halve_woven, halve_pixels, 1, 0, 0, 0)
// These cover frames up to 4K.
PICKING_LOOPS(planar_1_1, 0, 1, 1, 0)
PICKING_LOOPS(planar_2_1, 0, 2, 1, 0)
PICKING_LOOPS(woven_1_1, 1, 1, 1, 0)
PICKING_LOOPS(woven_1_2, 1, 1, 2, 0)
PICKING_LOOPS(woven_2_2, 1, 2, 2, 0)
// swscale's arithmetic has fewer, since each adds to the time of a build. Software decoders give planar frames.
FLOAT_LOOPS(run_floored, move_run, w->pass->reader.woven, 0, 0, 1)
LOOPS(halve_floored, halve_pixels, w->pass->reader.woven, 0, 0, 1)
PICKING_LOOPS(floored_1_1, 0, 1, 1, 1)
PICKING_LOOPS(floored_2_1, 0, 2, 1, 1)
PICKING_LOOPS(any, w->pass->reader.woven, w->pass->reader.components[0].windows, w->pass->reader.components[1].windows,
              w->pass->reader.floors)

#undef PICKING_LOOPS
#undef FLOAT_LOOPS
#undef LOOPS
#undef TYPED

// Returns the loops that suit a reader, by the type of their output.
static CameraLoop *const *camera_loops(const Reader *r) {
    if (r->how == READ_CAMERA_RUN) return r->floors ? run_floored : r->woven ? run_woven : run_planar;
    if (r->how == READ_CAMERA_SQUARES) return r->floors ? halve_floored : r->woven ? halve_woven : halve_planar;
    const int blends = r->how == READ_CAMERA_PAIRS, luma = r->components[0].windows, chroma = r->components[1].windows;
    if (r->floors) {
        if (!r->woven && luma == 1 && chroma == 1) return blends ? blend_floored_1_1 : move_floored_1_1;
        if (WINDOW == 16 && !r->woven && luma == 2 && chroma == 1) return blends ? blend_floored_2_1 : move_floored_2_1;
        return blends ? blend_any : move_any;
    }
    if (!r->woven && luma == 1 && chroma == 1) return blends ? blend_planar_1_1 : move_planar_1_1;
    if (r->woven && luma == 1 && chroma == 1) return blends ? blend_woven_1_1 : move_woven_1_1;
    if (WINDOW == 16) { // wider windows need only one at those sizes
        if (!r->woven && luma == 2 && chroma == 1) return blends ? blend_planar_2_1 : move_planar_2_1;
        if (r->woven && luma == 1 && chroma == 2) return blends ? blend_woven_1_2 : move_woven_1_2;
        if (r->woven && luma == 2 && chroma == 2) return blends ? blend_woven_2_2 : move_woven_2_2;
    }
    return blends ? blend_any : move_any;
}
