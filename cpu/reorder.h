// Kernels that only move elements, of any size: between planes and pixels, and across a diagonal.

// Weave has the byte shuffles between a lane of each channel and the step lanes of pixels that they make.
typedef struct {
    int size, step;
    uint8_t to_pixels[CHANNELS + 1][CHANNELS][16], to_planes[CHANNELS + 1][CHANNELS][16];
} Weave;

static const Weave *weave_for(Weave *w, int size, int step) {
    if (w->size == size && w->step == step) return w;
    memset(w, 0x80, sizeof *w); // a shuffle index that gives 0
    w->size = size, w->step = step;
    for (int c = 0; c < CHANNELS; c++)
        for (int byte = 0; byte < 16; byte++) {
            const int at = (byte / size * step + c) * size + byte % size;
            w->to_pixels[at / 16][c][at % 16] = byte, w->to_planes[at / 16][c][byte] = at % 16;
        }
    return w;
}

INLINE Ints shuffle(Ints bytes, const uint8_t *order) { return V(shuffle_epi8)(bytes, in_each_lane(order)); }

INLINE void interleave_by(uint8_t *restrict to, const uint8_t *a, const uint8_t *b, const uint8_t *c, size_t bytes,
                          const Weave *restrict w, int step) {
    for (size_t i = 0; i < bytes; i += LANES_8) {
        const Ints first = load(a + i), second = load(b + i), third = load(c + i);
        Ints parts[CHANNELS + 1];
        for (int j = 0; j < step; j++)
            parts[j] = shuffle(first, w->to_pixels[j][0]) | shuffle(second, w->to_pixels[j][1]) |
                       shuffle(third, w->to_pixels[j][2]);
        store_woven(to + step * i, parts, step);
        fetch_ahead(a + i, 1), fetch_ahead(b + i, 1), fetch_ahead(c + i, 1);
    }
}

// Makes count pixels of three planes. A fourth value in a pixel is 0.
static TARGET void interleave(uint8_t *to, const uint8_t *const from[CHANNELS], size_t count, const Weave *w) {
    const size_t rest = count * w->size % LANES_8, bytes = count * w->size - rest;
    if (w->step == CHANNELS) interleave_by(to, from[0], from[1], from[2], bytes, w, CHANNELS);
    else interleave_by(to, from[0], from[1], from[2], bytes, w, CHANNELS + 1);
    if (!rest) return;
    uint8_t planes[CHANNELS][LANES_8] ALIGNED, pixels[(CHANNELS + 1) * LANES_8] ALIGNED;
    for (int c = 0; c < CHANNELS; c++) memcpy(planes[c], from[c] + bytes, rest);
    interleave(pixels, (const uint8_t *[]){planes[0], planes[1], planes[2]}, LANES_8 / w->size, w);
    memcpy(to + w->step * bytes, pixels, w->step * rest);
}

INLINE void separate_by(uint8_t *restrict to, size_t pitch, const uint8_t *from, size_t bytes, const Weave *restrict w,
                        int step) {
    for (size_t i = 0; i < bytes; i += LANES_8) {
        Ints planes[CHANNELS] = {0};
        fetch_ahead(from + step * i, step * LANES_8);
        for (int j = 0; j < step; j++) {
            const Ints part = load_lanes(from + step * i + 16 * j, 16 * step);
            for (int c = 0; c < CHANNELS; c++) planes[c] |= shuffle(part, w->to_planes[j][c]);
        }
        for (int c = 0; c < CHANNELS; c++) store(to + c * pitch + i, planes[c]);
    }
}

// Makes three planes, a pitch apart, of count pixels.
static TARGET void separate(uint8_t *to, size_t pitch, const uint8_t *from, size_t count, const Weave *w) {
    const size_t rest = count * w->size % LANES_8, bytes = count * w->size - rest;
    if (w->step == CHANNELS) separate_by(to, pitch, from, bytes, w, CHANNELS);
    else separate_by(to, pitch, from, bytes, w, CHANNELS + 1);
    if (!rest) return;
    uint8_t planes[CHANNELS * LANES_8] ALIGNED, pixels[(CHANNELS + 1) * LANES_8] ALIGNED;
    separate(planes, LANES_8, memcpy(pixels, from + w->step * bytes, w->step * rest), LANES_8 / w->size, w);
    for (int c = 0; c < CHANNELS; c++) memcpy(to + c * pitch + bytes, planes + c * LANES_8, rest);
}

// Swap has the byte shuffles that mirror three lanes of pixels, or exchange their red and blue, or both.
typedef struct {
    int ready;
    uint8_t orders[CHANNELS][CHANNELS][16];
} Swap;

enum { SWAP_GROUP = CHANNELS * 16, SWAP_BYTES = CHANNELS * LANES_8 };

static const Swap *swap_for(Swap *s, const Line *line) {
    if (s->ready) return s;
    memset(s->orders, 0x80, sizeof s->orders);
    s->ready = 1;
    const int size = SIZES[line->type], pixel = size * line->step;
    for (int to = 0; to < SWAP_GROUP; to++) {
        const int x = line->mirrored ? (SWAP_GROUP - 1 - to) / pixel : to / pixel, c = to % pixel / size;
        const int from = x * pixel + (line->reversed ? 2 - c : c) * size + to % size;
        s->orders[to / 16][from / 16][to % 16] = from % 16;
    }
    return s;
}

// Later is how far on the next row lies, in what is read and in what is written.
typedef struct {
    ptrdiff_t from, to;
} Later;

// It reads forward even to mirror, since reading backward costs more than writing backward.
static TARGET void swap_pixels(uint8_t *restrict to, const uint8_t *from, size_t bytes, int mirrored, Later later,
                               const Swap *restrict s) {
    if (bytes < SWAP_BYTES) {
        uint8_t in[SWAP_BYTES] ALIGNED, out[SWAP_BYTES] ALIGNED;
        memcpy(in + (mirrored ? SWAP_BYTES - bytes : 0), from, bytes);
        swap_pixels(out, in, SWAP_BYTES, mirrored, (Later){0}, s);
        memcpy(to, out, bytes);
        return;
    }
    const ptrdiff_t next = mirrored ? -SWAP_GROUP : SWAP_GROUP;
    EACH_STRIDE(at, bytes, SWAP_BYTES) {
        const uint8_t *group = from + at + (mirrored ? SWAP_BYTES - SWAP_GROUP : 0);
        for (int line = 0; line < SWAP_BYTES; line += CACHE_LINE)
            fetch_later(from + later.from + at + line), fetch_later(to + later.to + at + line);
        const Ints a = load_lanes(group, next), b = load_lanes(group + 16, next), c = load_lanes(group + 32, next);
        Ints parts[CHANNELS];
        for (int j = 0; j < CHANNELS; j++)
            parts[j] = shuffle(a, s->orders[j][0]) | shuffle(b, s->orders[j][1]) | shuffle(c, s->orders[j][2]);
        store_woven(to + (mirrored ? bytes - SWAP_BYTES - at : at), parts, CHANNELS);
    }
}

#define UNPACK(half, a, b, size)                                                                                       \
    (size == 1   ? V(unpack##half##_epi8)(a, b)                                                                        \
     : size == 2 ? V(unpack##half##_epi16)(a, b)                                                                       \
     : size == 4 ? V(unpack##half##_epi32)(a, b)                                                                       \
                 : V(unpack##half##_epi64)(a, b))

// Transposes a tile that is a lane wide and a vector high. Each lane holds a square of n rows, which
// log2(n) rounds of interleaving row i with row i + n/2 turn over.
INLINE void transpose_tile(uint8_t *to, size_t to_pitch, const uint8_t *from, size_t from_pitch, int size) {
    const int n = 16 / size;
    Ints rows[16], mixed[16];
    for (int i = 0; i < n; i++) rows[i] = load_lanes(from + i * from_pitch, n * from_pitch);
    for (int round = 1; round < n; round *= 2) {
        for (int i = 0; i < n / 2; i++) {
            mixed[2 * i] = UNPACK(lo, rows[i], rows[i + n / 2], size);
            mixed[2 * i + 1] = UNPACK(hi, rows[i], rows[i + n / 2], size);
        }
        for (int i = 0; i < n; i++) rows[i] = mixed[i];
    }
    for (int i = 0; i < n; i++) store(to + i * to_pitch, rows[i]);
}

INLINE void transpose_by(uint8_t *to, size_t to_pitch, const uint8_t *from, size_t from_pitch, size_t rows,
                         size_t columns, int size) {
    const size_t high = LANES_8 / size, wide = 16 / size, tiled_rows = rows - rows % high;
    const size_t tiled_columns = columns - columns % wide;
    for (size_t y = 0; y < tiled_rows; y += high)
        for (size_t x = 0; x < tiled_columns; x += wide)
            transpose_tile(to + x * to_pitch + y * size, to_pitch, from + y * from_pitch + x * size, from_pitch, size);
    for (size_t y = tiled_columns < columns ? 0 : tiled_rows; y < rows; y++)
        for (size_t x = y < tiled_rows ? tiled_columns : 0; x < columns; x++)
            memcpy(to + x * to_pitch + y * size, from + y * from_pitch + x * size, size);
}

static TARGET void transpose(uint8_t *to, size_t to_pitch, const uint8_t *from, size_t from_pitch, size_t rows,
                             size_t columns, int size) {
#define CASE(SIZE) if (size == SIZE) transpose_by(to, to_pitch, from, from_pitch, rows, columns, SIZE);
    CASE(1) CASE(2) CASE(4) CASE(8)
#undef CASE
}

// Three channels are too few to fill a tile, and are woven instead.
static TARGET void run_transposition(uint8_t *to, const uint8_t *from, const Transposition *t) {
    const size_t row = t->columns * t->size, column = t->rows * t->size;
    Weave weave = {0};
    weave_for(&weave, t->size, CHANNELS);
    for (size_t batch = 0; batch < t->batches; batch++, from += t->rows * row, to += t->rows * row) {
        if (t->columns == CHANNELS) separate(to, column, from, t->rows, &weave);
        else if (t->rows == CHANNELS) interleave(to, (const uint8_t *[]){from, from + row, from + 2 * row}, t->columns, &weave);
        else transpose(to, column, from, row, t->rows, t->columns, t->size);
    }
}
