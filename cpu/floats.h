// Bilinear shrinking of float32. Each value is a pair of neighbouring lanes, picked from two rows.

INLINE void blend_floats_by(uint8_t *out, const uint8_t *const rows[4], Picks picks, int windows, int bytes,
                            const uint8_t *across, float down) {
    const uint8_t *upper = rows[0], *lower = rows[1], *later_upper = rows[2], *later_lower = rows[3];
    for (int i = 0; i < bytes; i += 2 * LANES_8, out += LANES_8) {
        Floats pairs[2];
        for (int j = 0; j < 2; j++, picks = picks_after(picks, windows)) {
            const Floats a = (Floats)gather(upper, later_upper, picks, windows);
            const Floats b = (Floats)gather(lower, later_lower, picks, windows);
            pairs[j] = V(fmadd_ps)(b, all(down), a * (1 - down)) * load_floats(across + i + j * LANES_8);
        }
        store(out, sort_packed((Ints)(V(shuffle_ps)(pairs[0], pairs[1], 0x88) + V(shuffle_ps)(pairs[0], pairs[1], 0xdd))));
    }
}

// Blends the two rows of tap, in one plane of a float32 source. It starts to fetch those of later.
static TARGET void blend_floats(const Work *w, int c, RowTap tap, RowTap later, uint8_t *out) {
    const Reader *r = &w->pass->reader;
    const uint8_t *rows[] = {source_row(w, c, tap.first), source_row(w, c, tap.second), source_row(w, c, later.first),
                             source_row(w, c, later.second)};
    const Component *at = &r->components[c];
    uint8_t short_rows[2][MAX_WINDOW];
    for (int i = 0; at->row_bytes < WINDOW && i < 2; i++) rows[i] = memcpy(short_rows[i], rows[i], at->row_bytes);
#define BLEND(windows)                                                                                                 \
    blend_floats_by(out, rows, picks_of(w, c, 0), windows, 2 * r->blend.taps, w->tables + r->blend.weights, tap.weight)
    if (at->windows == 1) BLEND(1);
    else if (at->windows == 2) BLEND(2);
    else BLEND(at->windows);
#undef BLEND
}
