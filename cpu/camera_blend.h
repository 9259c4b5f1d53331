// The camera loop that blends two taps each way, by any weights.

// Blends two vectors of paired taps in one row. Their levels have lost 128, so narrowing them to signed bytes
// clamps them, and weights that add up to 256 cannot overflow.
INLINE void blend_across(const Color *k, const Rows *rows, int lower, Picks picks, int windows, Ints shares[2][CHANNELS],
                         Ints weights, Ints sums[CHANNELS]) {
    fetch_windows(rows->later[0][lower], picks, 2 * windows);
    Ints y[2];
    for (int i = 0; i < 2; i++, picks = picks_after(picks, windows))
        y[i] = luma_of(k, pick_windows(rows->now[0][lower], picks, windows));
    for (int c = 0; c < CHANNELS; c++) {
        Ints levels[2];
        for (int i = 0; i < 2; i++) levels[i] = V(srai_epi16)(V(add_epi16)(y[i], shares[i][c]), TAP_SHIFT);
        sums[c] = V(maddubs_epi16)(weights, V(packs_epi16)(levels[0], levels[1]));
    }
}

// Blends one channel of two such rows, by weights that add up to 2^14. Unpacking undoes the order that narrowing left.
INLINE void blend_down(uint8_t *to, int type, Ints upper, Ints lower, Ints weights, Floats scale, Floats offset) {
    const Ints halves[] = {V(unpacklo_epi16)(upper, lower), V(unpackhi_epi16)(upper, lower)};
    for (int i = 0; i < 2; i++, to += LANES_32 * SIZES[type]) {
        const Floats sums = V(cvtepi32_ps)(V(madd_epi16)(halves[i], weights));
        const Floats levels = V(fmadd_ps)(sums, all(0x1p-22f), all(ROUNDER + 128));
        if (type == U8) store_bytes_32(to, (Ints)levels);
        else store_levels(to, type, levels - ROUNDER, scale, offset);
    }
}

// Reuse is what a row of content shares: between the two rows behind it, and with its neighbours.
typedef struct {
    int shares_chroma, upper_is_kept, keeps_lower;
} Reuse;

INLINE void blend_row(const Work *w, const Rows *rows, const Color *color, const Scaling *scaling, Output output,
                      Sampling s, Reuse reuse) {
    const int share = rows->weight * (1 << 14) + 0.5f;
    const Ints down = V(set1_epi32)(share << 16 | ((1 << 14) - share));
    const Ints *across = (const Ints *)(w->tables + w->pass->reader.blend.weights);
    Ints *kept = (Ints *)(w->scratch + w->pass->cached[0]);
    Picks luma = first_picks(w, 0, 0), chroma = first_picks(w, 1, s.woven);
    const size_t stride = LANES_16 * SIZES[s.type];
    uint8_t *end = output.first + w->pass->columns * SIZES[s.type], *last = end - stride;
    for (uint8_t *next = output.first; next < end; next += stride, across++, kept += CHANNELS) {
        uint8_t *out = LEAST(next, last);
        Ints shares[2][CHANNELS], upper[CHANNELS], lower[CHANNELS];
        fetch_output(out, output, s.type);
        if (reuse.upper_is_kept) {
            for (int c = 0; c < CHANNELS; c++) upper[c] = kept[c];
        } else {
            pick_shares(color, rows, 0, chroma, 2, s, shares);
            blend_across(color, rows, 0, luma, s.luma_windows, shares, *across, upper);
        }
        if (!reuse.shares_chroma) pick_shares(color, rows, 1, chroma, 2, s, shares);
        blend_across(color, rows, 1, luma, s.luma_windows, shares, *across, lower);
        for (int c = 0; c < CHANNELS; c++)
            blend_down(out + c * output.pitch, s.type, upper[c], lower[c], down, scaling->scale[c], scaling->offset[c]);
        for (int c = 0; reuse.keeps_lower && c < CHANNELS; c++) kept[c] = lower[c];
        luma = picks_after(luma, 2 * s.luma_windows), chroma = picks_after(chroma, 2 * s.chroma_windows);
    }
}

// Below 2:1, one row's lower taps are often the next one's upper, and are kept for it. kept_row says whose they are.
INLINE void blend_pixels(const Work *w, const RowTap *tap, int count, Output output, Sampling s, int *kept_row) {
    const Scaling scaling = scaling_of(w->pass);
    const int may_keep = s.luma_windows == 1 && s.chroma_windows == 1; // as at all such ratios
    Color color = color_of(&w->pass->reader, s.floors);
    color.bias = V(sub_epi16)(color.bias, V(set1_epi16)(128 << TAP_SHIFT));
    for (; count > 0; count--, tap++, output.first += output.later) {
        const Rows rows = rows_of(w, tap[0], tap[1]);
        const int keeps = may_keep && tap[1].first == tap->second;
#define BLEND(...) blend_row(w, &rows, &color, &scaling, output, s, (Reuse){__VA_ARGS__})
        if (may_keep && *kept_row == tap->first) BLEND(.upper_is_kept = 1, .keeps_lower = keeps);
        else if (keeps) BLEND(.keeps_lower = 1);
        else if (rows.now[1][0] == rows.now[1][1]) BLEND(.shares_chroma = 1);
        else BLEND(0);
#undef BLEND
        if (keeps) *kept_row = tap->second;
    }
}
