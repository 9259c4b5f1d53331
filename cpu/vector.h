// What all the kernels share, over the operations that an instruction set has defined.
#include <string.h>

// Exact results need each fused multiply-add to be asked for. GCC has that from -std=c11.
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#endif

// A lane of 16 bytes is as far as a byte shuffle reaches.
enum { LANES_8 = sizeof(Ints), LANES_16 = LANES_8 / 2, LANES_32 = LANES_8 / 4 };
enum { LANES_64 = LANES_8 / 8, LANES_128 = LANES_8 / 16 };

#define ALIGNED __attribute__((aligned(MAX_VECTOR)))
#define LEAST(a, b) ((a) < (b) ? (a) : (b))

typedef int32_t Mask __attribute__((vector_size(sizeof(Ints))));

INLINE Ints load(const void *from) { return BITS(loadu)((const Ints *)from); }
INLINE void store(void *to, Ints value) { BITS(storeu)((Ints *)to, value); }
INLINE Floats load_floats(const void *from) { return V(loadu_ps)((const float *)from); }
INLINE void store_floats(void *to, Floats values) { V(storeu_ps)((float *)to, values); }
INLINE Floats all(float value) { return V(set1_ps)(value); }
INLINE Floats choose(Mask mask, Floats yes, Floats no) { return (Floats)((mask & (Mask)yes) | (~mask & (Mask)no)); }
INLINE Floats clamp(Floats values, float low, float high) { return V(min_ps)(V(max_ps)(values, all(low)), all(high)); }

// Widens half of a vector of words, and gives each the same high word.
INLINE Ints widen_words(Ints words, int half, int16_t high) {
    const Ints sorted = sort_to_unpack(words);
    return half ? V(unpackhi_epi16)(sorted, V(set1_epi16)(high)) : V(unpacklo_epi16)(sorted, V(set1_epi16)(high));
}

// Widens bytes to four vectors, and narrows them back with saturation. Each works within the lanes of 16 bytes.
INLINE void widen_bytes(Ints bytes, Ints parts[4]) {
    const Ints zero = BITS(setzero)(), low = V(unpacklo_epi8)(bytes, zero), high = V(unpackhi_epi8)(bytes, zero);
    parts[0] = V(unpacklo_epi16)(low, zero), parts[1] = V(unpackhi_epi16)(low, zero);
    parts[2] = V(unpacklo_epi16)(high, zero), parts[3] = V(unpackhi_epi16)(high, zero);
}

INLINE Ints round_to_bytes(const Floats parts[4]) {
    return V(packus_epi16)(V(packs_epi32)(V(cvtps_epi32)(parts[0]), V(cvtps_epi32)(parts[1])),
                           V(packs_epi32)(V(cvtps_epi32)(parts[2]), V(cvtps_epi32)(parts[3])));
}

// Steps through count values, at least a stride of them. The last stride overlaps the one before, and so stays inside.
#define EACH_STRIDE(at, count, stride) \
    for (ptrdiff_t at = 0, last_ = (count) - (stride); at <= last_; at = at == last_ ? at + 1 : LEAST(at + (stride), last_))

// Fetches only as far as the second cache. On Zen 4, filling the first one early costs up to half as much again.
INLINE void fetch_later(const void *at) { __builtin_prefetch(at, 0, 2); }

// For a loop that reads so many bytes at a time from a row. The processor's own prefetcher stays too close to cover
// memory's delay.
INLINE void fetch_ahead(const uint8_t *at, int bytes) {
    enum { AHEAD = 2048 };
    for (int line = 0; line < bytes; line += 64) fetch_later(at + AHEAD + line);
}

// On some processors memcpy takes far longer for a row. This starts to fetch the row that lies later bytes on.
static TARGET void copy(uint8_t *to, const uint8_t *from, size_t bytes, ptrdiff_t later) {
    enum { STRIDE = 64 };
    if (bytes < 2 * STRIDE) {
        memcpy(to, from, bytes);
        return;
    }
#define MOVE(at) for (int i = 0; i < STRIDE; i += LANES_8) store(to + (at) + i, load(from + (at) + i))
    MOVE(0);
    for (size_t at = -(uintptr_t)to % STRIDE; at < bytes - STRIDE; at += STRIDE) {
        fetch_later(from + later + at);
        MOVE(at);
    }
    MOVE(bytes - STRIDE);
#undef MOVE
}

static const uint8_t SIZES[] = {1, 1, 2, 2, 4, 8, 2, 2, 4, 8};

// Where a cast saturates.
static const double LOWEST[] = {0,       INT8_MIN, 0,           INT16_MIN,       INT32_MIN,
                                -0x1p63, -65504,   -0x1.fep127, -0x1.fffffep127, -0x1.fffffffffffffp1023};
static const double HIGHEST[] = {UINT8_MAX, INT8_MAX, UINT16_MAX, INT16_MAX,      INT32_MAX,
                                 0x1p63,    65504,    0x1.fep127, 0x1.fffffep127, 0x1.fffffffffffffp1023};

static inline int is_integer(int type) { return type <= I64; }
static inline int is_wide(int type) { return type == I32 || SIZES[type] == 8; }

// Line is one row of pixels. With a step over 1 it is all in the first channel, and may have blue first.
// Only a line on its way to the writer may be mirrored, and then its pixels are wanted from the last to the first.
typedef struct {
    const uint8_t *channels[CHANNELS];
    int type, step, reversed, mirrored;
    ptrdiff_t later; // how far on the next line lies, if this one is in the source
} Line;

// A pitch of 0 makes a line whose channels are equal.
static inline Line line_at(const uint8_t *first, size_t pitch, int type, int step) {
    return (Line){{first, first + pitch, first + 2 * pitch}, type, step, 0, 0, 0};
}

static inline const uint8_t *source_row(const Work *w, int component, int y) {
    const Component *at = &w->pass->reader.components[component];
    return w->planes[at->plane] + (y >> at->shift_y) * w->strides[at->plane] + at->offset;
}
