// Row kernels that turn integer samples into a row of uint8 content.
//
// A tap is one source pixel that a column needs. Taps are picked out of the planes first and converted
// to RGB second, so the cost follows the size of the result, not of the frame. They are clamped and
// rounded before they are blended, as the unfused stages do, and are kept as 64 times their value.

enum { LANES_16 = sizeof(Ints) / 2, LANES_32 = sizeof(Ints) / 4, TAP_SHIFT = 6 };

INLINE Ints load(const void *from) { return BITS(load)((const Ints *)from); }
INLINE void store(void *to, Ints value) { BITS(store)((Ints *)to, value); }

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

INLINE void convert_taps(const Pass *p, Gather a, Gather b, Gather c, int luma_windows, int chroma_windows, int shifted,
                         uint8_t *out) {
    c.starts = b.starts, c.shuffles = b.shuffles; // U and V lie alike, and this tells the compiler
    const Ints luma = V(set1_epi16)(p->luma), bias = V(set1_epi16)(p->bias), neutral = V(set1_epi16)(INT16_MIN);
    const Ints first_v = V(set1_epi16)(p->first_v), middle_u = V(set1_epi16)(p->middle_u);
    const Ints middle_v = V(set1_epi16)(p->middle_v), last_u = V(set1_epi16)(p->last_u);
    const Ints justify = V(set1_epi16)(1 << p->left_shift);
    const size_t pitch = p->pitch;
    for (uint8_t *end = out + 2 * p->taps; out < end; out += sizeof(Ints)) {
        Ints y = gather(&a, luma_windows), u = gather(&b, chroma_windows), v = gather(&c, chroma_windows);
        if (shifted) y = V(mullo_epi16)(y, justify), u = V(mullo_epi16)(u, justify), v = V(mullo_epi16)(v, justify);
        y = V(add_epi16)(V(mulhi_epu16)(y, luma), bias);
        u = BITS(xor)(u, neutral), v = BITS(xor)(v, neutral);
        Ints middle = V(add_epi16)(V(mulhrs_epi16)(u, middle_u), V(mulhrs_epi16)(v, middle_v));
        store(out, to_level(V(adds_epi16)(y, V(mulhrs_epi16)(v, first_v))));
        store(out + pitch, to_level(V(adds_epi16)(y, middle)));
        store(out + 2 * pitch, to_level(V(adds_epi16)(y, V(mulhrs_epi16)(u, last_u))));
    }
}

// Writes the taps of source row y, and starts to fetch the row later_y.
static TARGET void sample_integers(const Work *w, int y, int later_y, uint8_t *out) {
    const Pass *p = w->pass;
    uint8_t short_rows[CHANNELS][MAX_WINDOW];
    Gather g[CHANNELS];
    for (int c = 0; c < CHANNELS; c++) {
        const Component *at = &p->components[c];
        g[c] = (Gather){source_row(w, c, y) + at->offset, source_row(w, c, later_y), w->arena + at->shuffles,
                        (const int32_t *)(w->arena + at->starts)};
        if (at->row_bytes < WINDOW) g[c].row = memcpy(short_rows[c], g[c].row, at->row_bytes);
    }
    if (!p->convert_color) {
        for (int i = 0; i < CHANNELS; i++) {
            uint8_t *to = out + i * p->pitch;
            const int windows = p->components[i].windows;
            for (uint8_t *end = to + 2 * p->taps; to < end; to += sizeof(Ints))
                store(to, V(srli_epi16)(gather(&g[i], windows), 8 - TAP_SHIFT));
        }
        return;
    }
    // Constants let the compiler unroll the cases that most cameras give.
    const int luma = p->components[0].windows, chroma = p->components[1].windows, usual = !p->left_shift && chroma == 1;
    if (usual && luma == 1) convert_taps(p, g[0], g[1], g[2], 1, 1, 0, out);
    else if (usual && luma == 2) convert_taps(p, g[0], g[1], g[2], 2, 1, 0, out);
    else convert_taps(p, g[0], g[1], g[2], luma, chroma, 1, out);
}

// Blends two rows of one channel's taps into uint8. Halves round to even: at 2:1 there are so many
// that rounding them up would brighten the picture.
static TARGET void blend_integers(const Work *w, const uint8_t *upper, const uint8_t *lower, float weight, uint8_t *out) {
    const Pass *p = w->pass;
    const Ints down = V(set1_epi16)((int16_t)(weight * 32768 + 0.5f));
    const uint8_t *across = w->arena + p->column_weights;
    const int bytes = 2 * p->taps;
    if (p->paired) {
        // Adding 2^23 rounds, and leaves the integer in the low bits.
        const Floats unit = V(set1_ps)(1.0f / (1 << (TAP_SHIFT + 14))), rounder = V(set1_ps)(1 << 23);
        for (int i = 0; i < bytes; i += sizeof(Ints), out += LANES_32) {
            Ints top = load(upper + i);
            Ints taps = V(add_epi16)(top, V(mulhrs_epi16)(V(sub_epi16)(load(lower + i), top), down));
            Floats sum = V(cvtepi32_ps)(V(madd_epi16)(taps, load(across + i)));
            store_bytes_32(out, BITS(castps)(V(fmadd_ps)(sum, unit, rounder)));
        }
    } else if (upper == lower) {
        for (int i = 0; i < bytes; i += sizeof(Ints), out += LANES_16)
            store_bytes_16(out, V(srli_epi16)(load(upper + i), TAP_SHIFT));
    } else {
        const Ints one = V(set1_epi16)(1), under_half = V(set1_epi16)((1 << (TAP_SHIFT - 1)) - 1);
        for (int i = 0; i < bytes; i += sizeof(Ints), out += LANES_16) {
            Ints top = load(upper + i);
            Ints taps = V(add_epi16)(top, V(mulhrs_epi16)(V(sub_epi16)(load(lower + i), top), down));
            Ints odd = BITS(and)(V(srli_epi16)(taps, TAP_SHIFT), one);
            store_bytes_16(out, V(srli_epi16)(V(add_epi16)(V(add_epi16)(taps, under_half), odd), TAP_SHIFT));
        }
    }
}
