// A pass from any integer samples in one loop: it picks a vector of taps from two rows of the source, converts their
// colour, blends, scales and stores. With no rows in between, the arithmetic hides behind the waits for the frame and
// the tensor.

// Output is where a row's three planes go: as uint8, or as floats that are scaled on the way.
typedef struct {
    uint8_t *first;
    size_t pitch;
    ptrdiff_t later; // how far on the next row lies
    int type;
} Output;

// Rows has each component's upper and lower row, and those that the next row of content will need.
typedef struct {
    const uint8_t *now[CHANNELS][2], *later[CHANNELS][2];
    float weight;
} Rows;

INLINE Rows rows_of(const Work *w, RowTap tap, RowTap later) {
    Rows rows;
    rows.weight = tap.weight;
    for (int c = 0; c < CHANNELS; c++) {
        rows.now[c][0] = source_row(w, c, tap.first), rows.now[c][1] = source_row(w, c, tap.second);
        rows.later[c][0] = source_row(w, c, later.first), rows.later[c][1] = source_row(w, c, later.second);
    }
    return rows;
}

// Style is what a loop may take as constant.
typedef struct {
    int paired, model, luma_windows, chroma_windows, type;
} Style;

INLINE Ints sample_at(const Rows *rows, int c, int lower, Picks picks, int windows, Style style, Ints justify) {
    const Ints samples = gather(rows->now[c][lower], rows->later[c][lower], picks, windows);
    return style.model == RGB ? samples : V(mullo_epi16)(samples, justify);
}

INLINE void store_levels(uint8_t *to, int type, Floats levels, Floats scale, Floats offset) {
    const Floats values = V(fmadd_ps)(levels, scale, offset);
    if (type == F32) store_floats(to, values);
    else store_halves(to, values);
}

INLINE void direct_by(const Work *w, const Rows *rows, Output output, int x, int end, Style style) {
    const Pass *p = w->pass;
    const Reader *r = &p->reader;
    const Color color = color_of(r, r->floors);
    const Ints justify = V(set1_epi16)(1 << r->left_shift), down = share_of(rows->weight);
    const int each = style.paired ? LANES_32 : LANES_16, type = style.type, bytes = each * SIZES[type];
    const int two_rows = rows->now[0][0] != rows->now[0][1], two_chromas = rows->now[1][0] != rows->now[1][1];
    Picks luma = picks_of(w, 0, x / each), chroma = picks_of(w, 1, x / each);
    const uint8_t *across = w->tables + r->blend.weights;
    Floats scale[CHANNELS], offset[CHANNELS];
    for (int c = 0; c < CHANNELS; c++) scale[c] = all(p->scale[c]), offset[c] = all(p->offset[c]);
    for (uint8_t *out = output.first; x < end; x += each, out += bytes) {
        Ints taps[CHANNELS], shares[CHANNELS] = {0};
#define SAMPLE(c) sample_at(rows, c, lower, c ? chroma : luma, c ? style.chroma_windows : style.luma_windows, style, justify)
#pragma GCC unroll 2
        for (int lower = 0; lower < 2; lower++) {
            if (lower && !two_rows) break;
            Ints row[CHANNELS];
            if (style.model == RGB) {
                for (int c = 0; c < CHANNELS; c++) row[c] = V(srli_epi16)(SAMPLE(c), 8 - TAP_SHIFT);
            } else {
                const Ints y = luma_of(&color, SAMPLE(0));
                if (style.model == YUV && (!lower || two_chromas)) chroma_of(&color, SAMPLE(1), SAMPLE(2), shares);
                for (int c = 0; c < CHANNELS; c++) row[c] = to_level(style.model == YUV ? V(adds_epi16)(y, shares[c]) : y);
            }
            for (int c = 0; c < CHANNELS; c++) taps[c] = lower ? mix_taps(taps[c], row[c], down) : row[c];
        }
#undef SAMPLE
        luma = picks_after(luma, style.luma_windows), chroma = picks_after(chroma, style.chroma_windows);
        for (int c = 0; c < CHANNELS; c++)
            for (int line = 0; line < each * (int)sizeof(float) && (!line || type == F32); line += 64)
                fetch_later(out + c * output.pitch + output.later + line);
        if (style.paired) {
            Floats levels[CHANNELS];
            for (int c = 0; c < CHANNELS; c++) levels[c] = blend_pairs(taps[c], load(across + 4 * x));
#define EACH(statement) for (int c = 0; c < CHANNELS; c++) { uint8_t *to = out + c * output.pitch; statement; }
            if (type == F32) EACH(store_levels(to, F32, levels[c] - ROUNDER, scale[c], offset[c]))
            else if (type == F16) EACH(store_levels(to, F16, levels[c] - ROUNDER, scale[c], offset[c]))
            else EACH(store_bytes_32(to, (Ints)levels[c]))
            continue;
        }
        for (int c = 0; c < CHANNELS; c++) taps[c] = two_rows ? round_taps(taps[c]) : V(srli_epi16)(taps[c], TAP_SHIFT);
#define HALVES(TYPE)                                                                                                   \
    for (int i = 0; i < 2; i++)                                                                                        \
        store_levels(to + i * LANES_32 * SIZES[TYPE], TYPE, V(cvtepi32_ps)(widen_words(taps[c], i, 0)),                \
                     scale[c], offset[c])
        if (type == F32) EACH(HALVES(F32))
        else if (type == F16) EACH(HALVES(F16))
        else EACH(store_bytes_16(to, taps[c]))
#undef HALVES
#undef EACH
    }
}

// Makes the columns from x, which starts a vector, up to the end of the vector that holds the one before end.
static TARGET __attribute__((noinline)) void direct_columns(const Work *w, const Rows *rows, Output output, int x, int end) {
    const Reader *r = &w->pass->reader;
    const int paired = r->blend.paired, luma = r->components[0].windows, chroma = r->components[1].windows;
    const int type = output.type;
#define CASE(condition, ...)                                                             \
    if ((condition) && paired) direct_by(w, rows, output, x, end, (Style){1, __VA_ARGS__}); \
    else if (condition) direct_by(w, rows, output, x, end, (Style){0, __VA_ARGS__});     \
    else
    CASE(r->model == YUV, YUV, luma, chroma, type)
    CASE(r->model == GRAY, GRAY, luma, 0, type)
    CASE(r->model == RGB, RGB, luma, luma, type) {}
#undef CASE
}

// Writes the row between the source rows of tap, and nothing beyond its end. It starts to fetch those of later.
static TARGET void direct_row(const Work *w, RowTap tap, RowTap later, Output output) {
    const Pass *p = w->pass;
    const Reader *r = &p->reader;
    uint8_t short_rows[CHANNELS][2][MAX_WINDOW], last[CHANNELS][2 * LANES_8] ALIGNED;
    Rows rows = rows_of(w, tap, later);
    for (int c = 0; c < CHANNELS; c++)
        for (int i = 0, bytes = r->components[c].row_bytes; bytes < WINDOW && i < 2; i++)
            rows.now[c][i] = memcpy(short_rows[c][i], rows.now[c][i], bytes);
    const int rest = r->columns % (r->blend.paired ? LANES_32 : LANES_16), whole = r->columns - rest, size = SIZES[output.type];
    direct_columns(w, &rows, output, 0, whole);
    if (!rest) return;
    direct_columns(w, &rows, (Output){last[0], sizeof last[0], 0, output.type}, whole, r->columns);
    for (int c = 0; c < CHANNELS; c++) memcpy(output.first + c * output.pitch + whole * size, last[c], rest * size);
}
