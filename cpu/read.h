// Gets the wanted pixels of one source row, with their colour converted and nothing blended.

// Converts a vector of pixels, the even and the odd ones apart, since each pair has one chroma.
INLINE void convert_neighbours(const Color *k, const uint8_t *luma, const uint8_t *u, const uint8_t *v, int chroma_step,
                               uint8_t *out, size_t pitch) {
    static const uint8_t in_order[16] = {0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15};
    const Ints y = load(luma);
    Ints shares[CHANNELS];
    if (chroma_step == 1) chroma_of(k, V(slli_epi16)(load_bytes_16(u), 8), V(slli_epi16)(load_bytes_16(v), 8), shares);
    else chroma_of(k, V(slli_epi16)(load(u), 8), V(slli_epi16)(load(v), 8), shares);
    Ints levels[CHANNELS];
    for (int c = 0; c < CHANNELS; c++) levels[c] = levels_of_pairs(k, y, shares[c]);
    for (int c = 0; c < CHANNELS; c++) store(out + c * pitch, shuffle(levels[c], in_order));
}

INLINE void read_neighbours(const Work *w, int y, int later_y, int chroma_step, int floors, uint8_t *out, size_t pitch) {
    const Color color = color_of(&w->pass->reader, floors);
    const uint8_t *luma = source_row(w, 0, y), *u = source_row(w, 1, y), *v = source_row(w, 2, y);
    const uint8_t *later_luma = source_row(w, 0, later_y), *later_u = source_row(w, 1, later_y);
    const uint8_t *later_v = source_row(w, 2, later_y);
    const int count = w->pass->reader.columns + w->pass->reader.skip;
    ptrdiff_t x = 0;
    for (ptrdiff_t at = 0; x + LANES_8 < count; x += LANES_8, at += LANES_16 * chroma_step) {
        fetch_later(later_luma + x), fetch_later(later_u + at), fetch_later(later_v + at);
        convert_neighbours(&color, luma + x, u + at, v + at, chroma_step, out + x, pitch);
    }
    uint8_t last[CHANNELS][LANES_8] ALIGNED;
    const int at = x / 2 * chroma_step, chroma_bytes = (count - x - 1) / 2 * chroma_step + 1;
    convert_neighbours(&color, memcpy(last[0], luma + x, count - x), memcpy(last[1], u + at, chroma_bytes),
                       memcpy(last[2], v + at, chroma_bytes), chroma_step, out + x, pitch);
}

// Returns row y, which unless it is in place is written to out, with its planes a pitch apart and up to a
// vector beyond their ends. It starts to fetch the row later_y.
static TARGET Line read_row(const Work *w, int y, int later_y, uint8_t *out, size_t pitch) {
    const Pass *p = w->pass;
    const Reader *r = &p->reader;
    if (r->how == READ_IN_PLACE) {
        const uint8_t *first = source_row(w, 0, y);
        return (Line){{first, source_row(w, 1, y), source_row(w, 2, y)}, r->type, r->step, r->reversed, r->mirrored,
                      source_row(w, 0, later_y) - first};
    }
    if (r->how == READ_NEIGHBOURS && r->floors) {
        read_neighbours(w, y, later_y, r->components[1].step, 1, out, pitch);
    } else if (r->how == READ_NEIGHBOURS && r->components[1].step == 1) {
        read_neighbours(w, y, later_y, 1, 0, out, pitch);
    } else if (r->how == READ_NEIGHBOURS) {
        read_neighbours(w, y, later_y, 2, 0, out, pitch);
    } else if (r->model != RGB) {
        direct_row(w, (RowTap){y, y, 0}, (RowTap){later_y, later_y, 0}, (Output){out, pitch, 0, U8});
    } else {
        pick_row(w, y, later_y, r->how == READ_WORDS ? AS_WORDS : AS_BYTES, out, pitch);
    }
    return line_at(out + r->skip, r->planes == 1 ? 0 : pitch, r->type, r->step);
}
