// Sampling along a slanted grid. The source is first copied to a canvas with four values to a pixel, so that
// one load brings two whole neighbours. Around it is a border of fill, one pixel before and two after, into
// which places outside are clamped, so that no sample needs a test.

enum { PLACE_BITS = 16, BORDER = 3, PADDED = CHANNELS + 1 };

static TARGET void paint_canvas(const Work *w, Weaves *weaves) {
    const Pass *p = w->pass;
    const Warp *warp = &p->warp;
    const size_t pixel = PADDED * SIZES[warp->type], pitch = warp->canvas_pitch;
    uint8_t *canvas = w->scratch + warp->canvas;
    const float fill[PADDED] = {warp->fill, warp->fill, warp->fill};
    convert(canvas, warp->type, (const uint8_t *)fill, F32, PADDED, NULL);
    for (int x = 1; x < warp->width + BORDER; x++) memcpy(canvas + x * pixel, canvas, pixel);
    for (int y = 0; y < warp->height; y++) {
        uint8_t *row = canvas + (y + 1) * pitch;
        Line line = read_row(w, warp->top + y, warp->top + y + 2, w->scratch + p->made, p->pitch);
        line = planar_as(w, weaves, line, warp->type, warp->width);
        memcpy(row, canvas, pixel);
        interleave(row + pixel, line.channels, warp->width, weave_for(&weaves->joining, SIZES[warp->type], PADDED));
        memcpy(row + (warp->width + 1) * pixel, canvas, 2 * pixel);
    }
    for (int y = warp->height + 1; y < warp->height + BORDER; y++)
        memcpy(canvas + y * pitch, canvas, (warp->width + BORDER) * pixel);
}

// Places has, for each sample of a row, where it is in 16.16 bits and which pixel that is in.
typedef struct {
    int32_t *x, *y;
    uint32_t *pixel;
} Places;

// Places that are near are a sum of two integers, which may wrap on the way.
INLINE void place_along(const Work *w, int32_t *restrict out, const double *m, const uint32_t *table, int y, int last) {
    const Warp *warp = &w->pass->warp;
    const double start = m[1] * y + m[2], step = m[0], unit = 1 << PLACE_BITS;
    const int32_t *columns = (const int32_t *)(w->tables + warp->columns);
    if (warp->near) {
        const Ints row = V(set1_epi32)((uint32_t)(int64_t)(start * unit)), top = V(set1_epi32)(last << PLACE_BITS);
        for (int i = 0, count = warp->blend.taps; i < count; i += LANES_32)
            store(out + i, V(min_epi32)(V(max_epi32)(V(add_epi32)(load(table + i), row), BITS(setzero)()), top));
        return;
    }
    for (int i = 0, count = warp->blend.taps; i < count; i += LANES_64) {
        const Doubles place = V(fmadd_pd)(load_as_doubles(columns + i), V(set1_pd)(step), V(set1_pd)(start));
        store_truncated(out + i, V(min_pd)(V(max_pd)(place, V(setzero_pd)()), V(set1_pd)(last)) * unit);
    }
}

INLINE Places place_row(const Work *w, int y) {
    const Warp *warp = &w->pass->warp;
    uint8_t *scratch = w->scratch + warp->places;
    const Places places = {(int32_t *)scratch, (int32_t *)(scratch + w->pass->pitch),
                           (uint32_t *)(scratch + 2 * w->pass->pitch)};
    place_along(w, places.x, warp->matrix, (const uint32_t *)(w->tables + warp->column_x), y, warp->width + 1);
    place_along(w, places.y, warp->matrix + 3, (const uint32_t *)(w->tables + warp->column_y), y, warp->height + 1);
    const Ints pitch = V(set1_epi32)(warp->canvas_pitch / (PADDED * SIZES[warp->type]));
    for (int i = 0, count = warp->blend.taps; i < count; i += LANES_32) {
        const Ints row = V(madd_epi16)(V(srli_epi32)(load(places.y + i), PLACE_BITS), pitch);
        store(places.pixel + i, V(add_epi32)(row, V(srli_epi32)(load(places.x + i), PLACE_BITS)));
    }
    return places;
}

// Returns how many bytes on the canvas lie between a row of samples and one a few rows later.
static inline ptrdiff_t lookahead(const Warp *warp) {
    const double rows = 6, dx = rows * warp->matrix[1], dy = rows * warp->matrix[4];
    return dx * dx + dy * dy > 1e6
               ? 0
               : (ptrdiff_t)dy * (ptrdiff_t)warp->canvas_pitch + (ptrdiff_t)dx * PADDED * SIZES[warp->type];
}

INLINE Ints fraction_of(const int32_t *places) {
    static const uint8_t low_word_twice[16] = {0, 1, 0, 1, 4, 5, 4, 5, 8, 9, 8, 9, 12, 13, 12, 13};
    return V(srli_epi16)(shuffle(load(places), low_word_twice), 1);
}

// The even and the odd bytes of the pixels are blended in turn.
static TARGET void warp_bytes(const Work *w, Places places, uint32_t *out) {
    const Warp *warp = &w->pass->warp;
    const uint32_t *upper = (const uint32_t *)(w->scratch + warp->canvas), *lower = upper + warp->canvas_pitch / PADDED;
    const uint32_t *later = upper + lookahead(warp) / PADDED;
    for (int i = 0, count = warp->blend.taps; i < count; i += LANES_32) {
        const uint32_t *at = places.pixel + i;
        for (int j = 0; j < LANES_32; j += 8) fetch_later(later + at[j]);
        const Floats a = load_pairs(upper, at), b = load_pairs(upper, at + 2), c = load_pairs(lower, at);
        const Floats d = load_pairs(lower, at + 2);
        const Floats corners[] = {V(shuffle_ps)(a, b, 0x88), V(shuffle_ps)(a, b, 0xdd), V(shuffle_ps)(c, d, 0x88),
                                  V(shuffle_ps)(c, d, 0xdd)};
        const Ints across = fraction_of(places.x + i), down = fraction_of(places.y + i);
        Ints halves[2], taps[4];
        for (int odd = 0; odd < 2; odd++) {
            for (int j = 0; j < 4; j++) taps[j] = V(maddubs_epi16)((Ints)corners[j], V(set1_epi16)(1 << (TAP_SHIFT + 8 * odd)));
            halves[odd] = round_taps(mix_taps(mix_taps(taps[0], taps[1], across), mix_taps(taps[2], taps[3], across), down));
        }
        store(out + i, halves[0] | V(slli_epi16)(halves[1], 8));
    }
}

// Here a lane is a pixel.
static TARGET void warp_floats(const Work *w, Places places, uint8_t *out) {
    typedef float Pixel __attribute__((vector_size(PADDED * sizeof(float))));
    const Warp *warp = &w->pass->warp;
    const Pixel *upper = (const Pixel *)(w->scratch + warp->canvas), *lower = upper + warp->canvas_pitch / sizeof(Pixel);
    const Pixel *later = upper + lookahead(warp) / (ptrdiff_t)sizeof(Pixel);
    const int count = warp->blend.taps;
    for (int i = 0; i < count; i++) {
        const uint32_t at = places.pixel[i];
        const float across = (uint16_t)places.x[i] * 0x1p-16f, down = (uint16_t)places.y[i] * 0x1p-16f;
        const Pixel top = upper[at] + (upper[at + 1] - upper[at]) * across;
        const Pixel bottom = lower[at] + (lower[at + 1] - lower[at]) * across;
        ((Pixel *)out)[i] = top + (bottom - top) * down;
        fetch_later(later + at);
    }
    for (int i = 0; is_integer(w->pass->reader.type) && i < count * (int)sizeof(Pixel); i += sizeof(Floats))
        store_floats(out + i, round_to_even(load_floats(out + i)));
}

INLINE void warp_nearest(const Work *w, Places places, uint8_t *restrict out, size_t pixel) {
    const uint8_t *canvas = w->scratch + w->pass->warp.canvas;
    const ptrdiff_t ahead = lookahead(&w->pass->warp);
    for (int i = 0, count = w->pass->warp.blend.taps; i < count; i += 4) {
        __builtin_prefetch(canvas + places.pixel[i] * pixel + ahead);
        for (int j = i; j < i + 4; j++) memcpy(out + j * pixel, canvas + places.pixel[j] * pixel, pixel);
    }
}

// Returns the wanted pixels of row y of the warp's result. Their count is a whole number of vectors.
static TARGET Line warp_row(const Work *w, int y, uint8_t *out) {
    const Warp *warp = &w->pass->warp;
    const Places places = place_row(w, y);
#define CASE(SIZE) if (warp->nearest && SIZES[warp->type] == SIZE) warp_nearest(w, places, out, PADDED * SIZE); else
    CASE(1) CASE(2) CASE(4) CASE(8)
#undef CASE
    if (warp->type == U8) warp_bytes(w, places, (uint32_t *)out);
    else warp_floats(w, places, out);
    return line_at(out, 0, warp->type, PADDED);
}

// Writes a row of a uint8 warp's result as taps.
static TARGET void warp_taps(const Work *w, int y, uint8_t *out) {
    const Pass *p = w->pass;
    const uint8_t *pixels = warp_row(w, y, w->scratch + p->read).channels[0];
    for (int i = 0, count = p->warp.blend.taps; i < count; i += LANES_32)
        for (int c = 0; c < CHANNELS; c++)
            store_words_32(out + c * p->pitch + 2 * i, (Ints)(((Mask)load(pixels + PADDED * i) >> 8 * c & 255) << TAP_SHIFT));
}
