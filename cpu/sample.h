// Row kernels that turn integer samples into a row of uint8 content.
//
// A tap is one source pixel that a column needs. Taps are picked out of the planes first and converted
// to RGB second, so the cost follows the size of the result, not of the frame. They are clamped and
// rounded before they are blended, as the unfused stages do, and are kept as 64 times their value.

enum { TAP_SHIFT = 6 };

typedef struct {
    const uint8_t *row, *later_row, *shuffles;
    const int32_t *starts;
} Gather;

// Returns the next vector of samples, with a byte in the high half of its lane.
INLINE Ints gather(Gather *g, int windows) {
    Ints samples = BITS(setzero)();
    do {
        samples = BITS(or)(samples, pick(g->row, g->starts, g->shuffles));
        // Shrinking skips rows, which the processor's own prefetcher does not foresee.
        for (int line = 0; line < WINDOW; line += 64) __builtin_prefetch(g->later_row + g->starts[0] + line, 0, 3);
        g->starts += WINDOW_STARTS;
        g->shuffles += WINDOW_SHUFFLE_BYTES;
    } while (--windows);
    return samples;
}

// Clamps to 0..255 and drops the fraction. The bias has already added a half.
INLINE Ints to_level(Ints value) {
    const Ints top = V(set1_epi16)(255 << TAP_SHIFT);
    return BITS(and)(V(min_epi16)(V(max_epi16)(value, BITS(setzero)()), top), top);
}

// Color is plan.Color in every lane.
typedef struct {
    Ints luma, bias, first_v, middle_u, middle_v, last_u;
} Color;

INLINE Color color_of(const Reader *r) {
    return (Color){V(set1_epi16)(r->luma),     V(set1_epi16)(r->bias),     V(set1_epi16)(r->first_v),
                   V(set1_epi16)(r->middle_u), V(set1_epi16)(r->middle_v), V(set1_epi16)(r->last_u)};
}

// These take samples that fill their lanes. A channel is the sum of the luma and its share of the chroma.
INLINE Ints luma_of(const Color *k, Ints y) { return V(add_epi16)(V(mulhi_epu16)(y, k->luma), k->bias); }

INLINE void chroma_of(const Color *k, Ints u, Ints v, Ints shares[CHANNELS]) {
    const Ints neutral = V(set1_epi16)(INT16_MIN);
    u ^= neutral, v ^= neutral;
    shares[0] = V(mulhrs_epi16)(v, k->first_v), shares[2] = V(mulhrs_epi16)(u, k->last_u);
    shares[1] = V(add_epi16)(V(mulhrs_epi16)(u, k->middle_u), V(mulhrs_epi16)(v, k->middle_v));
}

INLINE void convert_taps(const Pass *p, Gather a, Gather b, Gather c, int luma_windows, int chroma_windows, int shifted,
                         uint8_t *out) {
    c.starts = b.starts, c.shuffles = b.shuffles; // U and V lie alike, and this tells the compiler
    const Color color = color_of(&p->reader);
    const Ints justify = V(set1_epi16)(1 << p->reader.left_shift);
    const size_t pitch = p->pitch;
    for (uint8_t *end = out + 2 * p->reader.blend.taps; out < end; out += sizeof(Ints)) {
        Ints y = gather(&a, luma_windows), u = gather(&b, chroma_windows), v = gather(&c, chroma_windows), shares[CHANNELS];
        if (shifted) y = V(mullo_epi16)(y, justify), u = V(mullo_epi16)(u, justify), v = V(mullo_epi16)(v, justify);
        y = luma_of(&color, y);
        chroma_of(&color, u, v, shares);
        for (int i = 0; i < CHANNELS; i++) store(out + i * pitch, to_level(V(adds_epi16)(y, shares[i])));
    }
}

// What is picked is kept as taps, or as the bytes or words that it was.
enum { AS_TAPS, AS_BYTES, AS_WORDS };

INLINE void copy_picks(uint8_t *to, Gather g, int windows, int count, int form) {
    for (int i = 0; i < count; i += LANES_16) {
        const Ints picks = gather(&g, windows);
        if (form == AS_BYTES) store_bytes_16(to + i, V(srli_epi16)(picks, 8));
        else store(to + 2 * i, form == AS_TAPS ? V(srli_epi16)(picks, 8 - TAP_SHIFT) : picks);
    }
}

INLINE void blend_picks(uint8_t *to, Gather g, int windows, int count, const uint8_t *weights) {
    for (int i = 0; i < 4 * count; i += 2 * LANES_8) {
        Ints sums[2];
        for (int j = 0; j < 2; j++) {
            const Ints sum = V(madd_epi16)(V(srli_epi16)(gather(&g, windows), 8), load(weights + i + j * LANES_8));
            sums[j] = V(srli_epi32)(V(add_epi32)(sum, V(set1_epi32)(1 << (13 - TAP_SHIFT))), 14 - TAP_SHIFT);
        }
        store(to + i / 2, sort_packed(V(packs_epi32)(sums[0], sums[1])));
    }
}

// Picks from source row y, and starts to fetch the row later_y. Converted colours are always taps.
static TARGET void pick_row(const Work *w, int y, int later_y, int form, uint8_t *out, size_t pitch) {
    const Reader *r = &w->pass->reader;
    uint8_t short_rows[CHANNELS][MAX_WINDOW];
    Gather g[CHANNELS];
    for (int c = 0; c < r->planes; c++) {
        const Component *at = &r->components[c];
        g[c] = (Gather){source_row(w, c, y), source_row(w, c, later_y), w->tables + at->shuffles, (const int32_t *)(w->tables + at->starts)};
        if (at->row_bytes < WINDOW) g[c].row = memcpy(short_rows[c], g[c].row, at->row_bytes);
        if (r->convert_color) continue;
        if (r->blend.fractions && at->windows == 1) blend_picks(out + c * pitch, g[c], 1, r->blend.taps, w->tables + r->blend.weights);
        else if (r->blend.fractions) blend_picks(out + c * pitch, g[c], at->windows, r->blend.taps, w->tables + r->blend.weights);
        else if (form == AS_BYTES && at->windows == 1) copy_picks(out + c * pitch, g[c], 1, r->blend.taps, AS_BYTES);
        else copy_picks(out + c * pitch, g[c], at->windows, r->blend.taps, form);
    }
    if (!r->convert_color) return;
    // Constants let the compiler unroll the cases that most cameras give.
    const int luma = r->components[0].windows, chroma = r->components[1].windows, usual = !r->left_shift && chroma == 1;
    if (usual && luma == 1) convert_taps(w->pass, g[0], g[1], g[2], 1, 1, 0, out);
    else if (usual && luma == 2) convert_taps(w->pass, g[0], g[1], g[2], 2, 1, 0, out);
    else convert_taps(w->pass, g[0], g[1], g[2], luma, chroma, 1, out);
}

// The weight is of b, in 32768ths.
INLINE Ints mix_taps(Ints a, Ints b, Ints weight) { return V(add_epi16)(a, V(mulhrs_epi16)(V(sub_epi16)(b, a), weight)); }

// Halves round to even: at 2:1 there are so many that rounding them up would brighten the picture.
INLINE Ints round_taps(Ints taps) {
    const Ints odd = V(srli_epi16)(taps, TAP_SHIFT) & V(set1_epi16)(1), under_half = V(set1_epi16)((1 << (TAP_SHIFT - 1)) - 1);
    return V(srli_epi16)(V(add_epi16)(V(add_epi16)(taps, under_half), odd), TAP_SHIFT);
}

// Blends two rows of one plane's taps into uint8.
static TARGET void blend_taps(const Work *w, const Blend *b, const uint8_t *upper, const uint8_t *lower, float weight, uint8_t *out) {
    const Ints down = V(set1_epi16)((int16_t)LEAST(weight * 32768 + 0.5f, INT16_MAX));
    const uint8_t *across = w->tables + b->weights;
    const int bytes = 2 * b->taps;
    if (b->paired) {
        // Adding 2^23 rounds, and leaves the integer in the low bits.
        const Floats unit = all(1.0f / (1 << (TAP_SHIFT + 14))), rounder = all(1 << 23);
        for (int i = 0; i < bytes; i += sizeof(Ints), out += LANES_32) {
            const Floats sum = V(cvtepi32_ps)(V(madd_epi16)(mix_taps(load(upper + i), load(lower + i), down), load(across + i)));
            store_bytes_32(out, (Ints)V(fmadd_ps)(sum, unit, rounder));
        }
    } else if (upper == lower && !b->fractions) {
        for (int i = 0; i < bytes; i += sizeof(Ints), out += LANES_16) store_bytes_16(out, V(srli_epi16)(load(upper + i), TAP_SHIFT));
    } else {
        for (int i = 0; i < bytes; i += 2 * LANES_8, out += LANES_8) {
            const Ints first = mix_taps(load(upper + i), load(lower + i), down), second = mix_taps(load(upper + i + LANES_8), load(lower + i + LANES_8), down);
            store(out, sort_packed(V(packus_epi16)(round_taps(first), round_taps(second))));
        }
    }
}
