// The camera loops in which each result needs one sample of chroma: it is one pixel, or the mean of a square.

// Pending is a vector of results that is stored while the next is being made. Made and stored in one go,
// each would be so long a chain of steps that the processor could not overlap them.
// The first one holds zeros, which the second overwrites.
typedef struct {
    Ints words[CHANNELS];
    uint8_t *out;
} Pending;

// With fractions, the words count 256ths of a level.
INLINE void store_pending(const Pending *pending, size_t pitch, const Scaling *scaling, int type, int fractions) {
    enum { HIGH_WORD_OF_2P15 = 0x4700 }; // under which a float's low word counts 256ths
    for (int c = 0; c < CHANNELS; c++) {
        uint8_t *to = pending->out + c * pitch;
        const Ints words = pending->words[c];
        if (type == U8) store_bytes_16(to, fractions ? round_fraction(words, 8) : words);
        for (int half = 0; type != U8 && half < 2; half++, to += LANES_32 * SIZES[type]) {
            const Ints wide = widen_words(words, half, fractions ? HIGH_WORD_OF_2P15 : 0);
            Floats levels = V(cvtepi32_ps)(wide);
            if (fractions) levels = (Floats)wide + ROUNDER - (ROUNDER + 0x1p15f);
            store_levels(to, type, levels, scaling->scale[c], scaling->offset[c]);
        }
    }
}

INLINE Ints clamped_level(Ints luma, Ints share) {
    const Ints level = V(srai_epi16)(V(adds_epi16)(luma, share), TAP_SHIFT);
    return V(min_epi16)(V(max_epi16)(level, BITS(setzero)()), V(set1_epi16)(UINT8_MAX));
}

INLINE void move_pixels(const Work *w, const RowTap *tap, int count, Output output, Sampling s, int *kept_row) {
    const Color color = color_of(&w->pass->reader, s.floors);
    const Scaling scaling = scaling_of(w->pass);
    const ptrdiff_t columns = w->pass->columns;
    Pending pending = {.out = output.first};
    for (; count > 0; count--, tap++, output.first += output.later) {
        const Rows rows = rows_of(w, tap[0], tap[1]);
        Picks luma = first_picks(w, 0, 0), chroma = first_picks(w, 1, s.woven);
        for (ptrdiff_t next = 0; next < columns; next += LANES_16) {
            Ints shares[1][CHANNELS];
            pick_shares(&color, &rows, 0, chroma, 1, s, shares);
            store_pending(&pending, output.pitch, &scaling, s.type, 0);
            fetch_windows(rows.later[0][0], luma, s.luma_windows);
            const Ints y = luma_of(&color, pick_windows(rows.now[0][0], luma, s.luma_windows));
            for (int c = 0; c < CHANNELS; c++) pending.words[c] = clamped_level(y, shares[0][c]);
            pending.out = output.first + LEAST(next, columns - LANES_16) * SIZES[s.type];
            fetch_output(pending.out, output, s.type);
            luma = picks_after(luma, s.luma_windows), chroma = picks_after(chroma, s.chroma_windows);
        }
    }
    store_pending(&pending, output.pitch, &scaling, s.type, 0);
}

// Gives the shares of a run of chroma samples, from the xth on.
INLINE void load_shares(const Color *k, const Rows *rows, ptrdiff_t x, int woven, Ints shares[CHANNELS]) {
    if (woven) {
        fetch_later(rows->later[1][0] + 2 * x);
        woven_chroma_of(k, load(rows->now[1][0] + 2 * x), shares);
        return;
    }
    fetch_later(rows->later[1][0] + x), fetch_later(rows->later[2][0] + x);
    const Ints u = load_bytes_16(rows->now[1][0] + x), v = load_bytes_16(rows->now[2][0] + x);
    chroma_of(k, V(slli_epi16)(u, 8), V(slli_epi16)(v, 8), shares);
}

// Stores one channel of a run of pixels as floats. They were dealt out, and each lane has its even ones first.
INLINE void store_run(uint8_t *to, int type, Ints levels, Floats scale, Floats offset) {
    enum { NONE = 0x80 };
#define WIDE(at) at, NONE, NONE, NONE
#define FOUR(at) {WIDE(at), WIDE(at + 8), WIDE(at + 1), WIDE(at + 9)}
    static const uint8_t quarters[4][16] = {FOUR(0), FOUR(2), FOUR(4), FOUR(6)};
#undef FOUR
#undef WIDE
    for (int i = 0; i < 4; i++, to += LANES_32 * SIZES[type])
        store_levels(to, type, V(cvtepi32_ps)(shuffle(levels, quarters[i])), scale, offset);
}

// At the source's own width, each pair of pixels shares the work on its chroma.
INLINE void move_run(const Work *w, const RowTap *tap, int count, Output output, Sampling s, int *kept_row) {
    const Color color = color_of(&w->pass->reader, s.floors);
    const Scaling scaling = scaling_of(w->pass);
    const ptrdiff_t columns = w->pass->columns;
    for (; count > 0; count--, tap++, output.first += output.later) {
        const Rows rows = rows_of(w, tap[0], tap[1]);
        for (ptrdiff_t next = 0; next < columns; next += LANES_8) {
            const ptrdiff_t x = LEAST(next, columns - LANES_8);
            uint8_t *out = output.first + x * SIZES[s.type];
            Ints shares[CHANNELS];
            load_shares(&color, &rows, x >> 1, s.woven, shares);
            fetch_later(rows.later[0][0] + x);
            const Ints y = deal_dwords(load(rows.now[0][0] + x));
            fetch_output(out, output, s.type), fetch_output(out + LANES_16 * SIZES[s.type], output, s.type);
            for (int c = 0; c < CHANNELS; c++) {
                const Ints levels = levels_of_pairs(&color, y, deal_dwords(shares[c]));
                store_run(out + c * output.pitch, s.type, levels, scaling.scale[c], scaling.offset[c]);
            }
        }
    }
}

// Gives the means of a run of squares, from the xth on, in 256ths of a level.
INLINE void mean_of_squares(const Color *k, const Rows *rows, ptrdiff_t x, const Ints shares[CHANNELS],
                            Ints means[CHANNELS]) {
    // No share is this large. So from a lifted luma, one unsigned subtraction both adds a share and clamps at 0.
    const Ints lift = V(set1_epi16)(320 << TAP_SHIFT), top = V(set1_epi16)(UINT8_MAX << TAP_SHIFT);
    Ints y[4];
    for (int lower = 0; lower < 2; lower++) {
        fetch_later(rows->later[0][lower] + 2 * x);
        const Ints pairs = load(rows->now[0][lower] + 2 * x);
        const Ints sides[] = {V(slli_epi16)(pairs, 8), pairs & V(set1_epi16)(-256)};
        for (int i = 0; i < 2; i++) y[2 * lower + i] = V(add_epi16)(V(mulhi_epu16)(sides[i], k->luma), lift);
    }
    for (int c = 0; c < CHANNELS; c++) {
        const Ints drop = V(sub_epi16)(V(sub_epi16)(lift, k->bias), shares[c]);
        means[c] = BITS(setzero)();
        for (int i = 0; i < 4; i++) {
            const Ints tap = V(min_epu16)(V(subs_epu16)(y[i], drop), top) & top;
            means[c] = V(add_epi16)(means[c], tap);
        }
    }
}

INLINE void halve_pixels(const Work *w, const RowTap *tap, int count, Output output, Sampling s, int *kept_row) {
    const Color color = color_of(&w->pass->reader, s.floors);
    const Scaling scaling = scaling_of(w->pass);
    const ptrdiff_t columns = w->pass->columns;
    Pending pending = {.out = output.first};
    for (; count > 0; count--, tap++, output.first += output.later) {
        const Rows rows = rows_of(w, tap[0], tap[1]);
        for (ptrdiff_t next = 0; next < columns; next += LANES_16) {
            const ptrdiff_t x = LEAST(next, columns - LANES_16);
            Ints shares[CHANNELS];
            load_shares(&color, &rows, x, s.woven, shares);
            store_pending(&pending, output.pitch, &scaling, s.type, 1);
            mean_of_squares(&color, &rows, x, shares, pending.words);
            pending.out = output.first + x * SIZES[s.type];
            fetch_output(pending.out, output, s.type);
        }
    }
    store_pending(&pending, output.pitch, &scaling, s.type, 1);
}
