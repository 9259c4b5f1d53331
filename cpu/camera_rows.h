// What the loops of camera.h share: how they pick from the source's rows, and how they reach the output.

// Sampling is what a loop takes as constant.
typedef struct {
    int woven; // U and V lie side by side, as in NV12, and are read together
    int luma_windows, chroma_windows, floors, type;
} Sampling;

// Scaling is the Pass's, in every lane.
typedef struct {
    Floats scale[CHANNELS], offset[CHANNELS];
} Scaling;

INLINE Scaling scaling_of(const Pass *p) {
    Scaling s;
    for (int c = 0; c < CHANNELS; c++) s.scale[c] = all(p->scale[c]), s.offset[c] = all(p->offset[c]);
    return s;
}

// Returns a component's first picks, with a pitch that the compiler knows.
INLINE Picks first_picks(const Work *w, int component, int woven) {
    Picks picks = picks_of(w, component, 0);
    picks.pitch = woven ? WORD_SHUFFLE_BYTES : LANES_8;
    return picks;
}

INLINE Ints pick_windows(const uint8_t *row, Picks picks, int windows) {
    Ints samples = pick(row, picks.starts, picks.shuffles, picks.pitch);
    while (--windows) {
        picks = picks_after(picks, 1);
        samples |= pick(row, picks.starts, picks.shuffles, picks.pitch);
    }
    return samples;
}

// Starts to fetch what some windows will pick from a row, with about one request for each cache line.
INLINE void fetch_windows(const uint8_t *row, Picks picks, int windows) {
    const int windows_in_line = (CACHE_LINE + WINDOW - 1) / WINDOW;
    for (int i = 0; i < windows * WINDOW_STARTS; i += windows_in_line)
        for (int line = 0; line < WINDOW; line += CACHE_LINE) fetch_later(row + picks.starts[i] + line);
}

INLINE void woven_chroma_of(const Color *k, Ints uv, Ints shares[CHANNELS]) {
    chroma_of(k, V(slli_epi16)(uv, 8), uv & V(set1_epi16)(-256), shares);
}

// Gives each channel's share of the chroma, for some vectors of taps in the upper or the lower row.
INLINE void pick_shares(const Color *k, const Rows *rows, int lower, Picks picks, int vectors, Sampling s,
                        Ints shares[][CHANNELS]) {
    fetch_windows(rows->later[1][lower], picks, vectors * s.chroma_windows);
    if (!s.woven) fetch_windows(rows->later[2][lower], picks, vectors * s.chroma_windows);
    for (int i = 0; i < vectors; i++, picks = picks_after(picks, s.chroma_windows)) {
        const Ints first = pick_windows(rows->now[1][lower], picks, s.chroma_windows);
        if (s.woven) woven_chroma_of(k, first, shares[i]);
        else chroma_of(k, first, pick_windows(rows->now[2][lower], picks, s.chroma_windows), shares[i]);
    }
}

// A tensor in a ring has left the caches by the time that it is written again.
INLINE void fetch_output(uint8_t *out, Output output, int type) {
    enum { AHEAD = 1024 };
    for (int c = 0; c < CHANNELS; c++)
        for (int line = 0; line < LANES_16 * SIZES[type]; line += CACHE_LINE)
            fetch_later(out + c * output.pitch + AHEAD + line);
}
