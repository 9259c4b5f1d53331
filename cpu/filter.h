// Resampling with any number of taps, in float32. It goes down the columns first, where neighbouring values
// share their weights. A band of those rows is then turned, so that along a row each lane is a row of its own.

// Ring keeps the source rows that were last read.
typedef struct {
    int rows[RING_ROWS];
    Line lines[RING_ROWS];
} Ring;

enum { UNROLL = 4, STRETCH = UNROLL * LANES_32 };

// Reads a row into a slot, as uint8 or float32, of which a STRETCH may be read.
static TARGET __attribute__((noinline)) void fill_slot(const Work *w, Ring *ring, int slot, int y) {
    const Pass *p = w->pass;
    const Reader *r = &p->reader;
    const Filter *f = &p->filter;
    const int values = r->columns * r->step;
    Line *line = &ring->lines[slot];
    ring->rows[slot] = y;
    uint8_t *own = w->scratch + f->ring + slot * r->planes * f->ring_pitch;
    const int fit = (r->type == U8 || r->type == F32) && (r->how != READ_IN_PLACE || values >= STRETCH);
    // The row after the last may not exist, but a prefetch does not mind.
    *line = fit ? read_row(w, y, y + 2, own, f->ring_pitch) : read_row(w, y, y + 2, w->scratch + p->made, p->pitch);
    for (int c = 0; !fit && c < r->planes; c++) {
        convert(own + c * f->ring_pitch, F32, line->channels[c], r->type, values, NULL);
        line->channels[c] = own + c * f->ring_pitch, line->type = F32;
    }
}

INLINE void sum_rows(float *out, const uint8_t *const *rows, const float *weights, int count, int values, int type) {
    EACH_STRIDE(x, values, STRETCH) {
        Floats sums[UNROLL] = {0};
        for (int t = 0; t < count; t++)
            for (int i = 0; i < UNROLL; i++)
                sums[i] = V(fmadd_ps)(load_as_floats(rows[t] + (x + i * LANES_32) * SIZES[type], type), all(weights[t]),
                                      sums[i]);
        for (int i = 0; i < UNROLL; i++) store_floats(out + x + i * LANES_32, sums[i]);
    }
}

// Fixed is weights of 16 bits, which are enough for results that will be rounded.
typedef struct {
    int16_t weights[RING_ROWS] ALIGNED;
    float unit;
} Fixed;

static TARGET void fix_weights(Fixed *fixed, const float *weights, int count) {
    float greatest = 0, scale = 1 << 22;
    for (int t = 0; t < count; t++) greatest = __builtin_fabsf(weights[t]) > greatest ? __builtin_fabsf(weights[t]) : greatest;
    while (greatest * scale > INT16_MAX) scale /= 2;
    *fixed = (Fixed){.unit = 1 / scale};
    for (int t = 0; t < count; t++) fixed->weights[t] = __builtin_rintf(weights[t] * scale);
}

// One multiplication serves two rows. It takes so many stretches at a time.
INLINE void sum_byte_rows_by(float *out, const uint8_t *const *rows, const Fixed *fixed, int count, int values, int stretches) {
    const Ints zero = BITS(setzero)();
    const float unit = fixed->unit;
    EACH_STRIDE(x, values, stretches * STRETCH) {
        Mask sums[2][UNROLL] = {0};
        for (int t = 0; t < count; t += 2) {
            const Ints pair = V(set1_epi32)(*(const int32_t *)(fixed->weights + t));
            for (int s = 0; s < stretches; s++) {
                const Ints a = load(rows[t] + x + s * STRETCH), b = load(rows[t + 1] + x + s * STRETCH);
                const Ints halves[] = {V(unpacklo_epi8)(a, b), V(unpackhi_epi8)(a, b)};
                for (int i = 0; i < 2; i++) {
                    sums[s][2 * i] += (Mask)V(madd_epi16)(V(unpacklo_epi8)(halves[i], zero), pair);
                    sums[s][2 * i + 1] += (Mask)V(madd_epi16)(V(unpackhi_epi8)(halves[i], zero), pair);
                }
            }
        }
        for (int s = 0; s < stretches; s++) {
            Ints parts[UNROLL];
            for (int i = 0; i < UNROLL; i++) parts[i] = (Ints)(V(cvtepi32_ps)((Ints)sums[s][i]) * unit);
            store_woven((uint8_t *)(out + x + s * STRETCH), parts, UNROLL);
        }
    }
}

static TARGET __attribute__((noinline)) void sum_byte_rows(float *out, const uint8_t *const *rows, const Fixed *fixed,
                                                           int count, int values) {
    if (values >= 2 * STRETCH) sum_byte_rows_by(out, rows, fixed, count, values, 2);
    else sum_byte_rows_by(out, rows, fixed, count, values, 1);
}

static TARGET void filter_down(const Work *w, Ring *ring, int row, float *out) {
    const Pass *p = w->pass;
    const Filter *f = &p->filter;
    const int first = ((const int32_t *)(w->tables + f->down.first))[row], values = p->reader.columns * p->reader.step;
    const float *weights = (const float *)(w->tables + f->down.weights) + (size_t)row * f->down.count;
    const int slots = LEAST(f->down.count, RING_ROWS);
    int taps = f->down.count;
    while (taps > 1 && weights[taps - 1] == 0) taps--;
    for (int done = 0; done < taps; done += RING_ROWS) {
        const int count = LEAST(taps - done, RING_ROWS);
        const uint8_t *rows[CHANNELS][RING_ROWS + 1];
        int type = U8;
        for (int t = 0, y = first + done, slot = y % slots; t < count; t++, y++, slot = slot + 1 < slots ? slot + 1 : 0) {
            if (ring->rows[slot] != y) fill_slot(w, ring, slot, y);
            const Line *line = &ring->lines[slot];
            for (int c = 0; c < CHANNELS; c++)
                rows[c][t] = rows[c][t + 1] = line->channels[c]; // an odd row out pairs with itself
            type = line->type;
        }
        Fixed fixed;
        if (type == U8 && f->rounds) fix_weights(&fixed, weights + done, count);
        for (int c = 0; c < p->reader.planes; c++) {
            float *sum = out + c * f->in_span, *part = done ? (float *)(w->scratch + f->lanes) : sum;
            const int span = values < STRETCH ? STRETCH : values;
            if (type == U8 && f->rounds) sum_byte_rows(part, rows[c], &fixed, count, span);
            else if (type == U8) sum_rows(part, rows[c], weights + done, count, span, U8);
            else sum_rows(part, rows[c], weights + done, count, span, F32);
            for (int i = 0; done && i < values; i++) sum[i] += part[i];
        }
    }
}

// Makes UNROLL columns at a time. As uint8, each four neighbouring values share a lane, which leaves a quarter to turn back.
INLINE void filter_across(const Work *w, const Floats *in, Floats *out, int channels, int step, int type) {
    static const uint8_t by_row[16] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    const Pass *p = w->pass;
    const Reader *r = &p->reader;
    const Filter *f = &p->filter;
    const int32_t *first = (const int32_t *)(w->tables + f->across.first);
    const float *weights = (const float *)(w->tables + f->across.weights);
    const ptrdiff_t in_step = r->step, in_channel = in_step == 1 ? f->in_span : r->reversed ? -1 : 1;
    const int count = f->across.count, rounds = f->rounds, each = type == U8 ? 1 : UNROLL;
    const ptrdiff_t out_group = step == 1 ? f->out_span / UNROLL * each : each;
    const float low = LOWEST[r->type], high = HIGHEST[r->type];
    in += 2 * r->reversed;
    for (int x = 0, columns = p->columns; x < columns; x += UNROLL, out += step * each) {
        Floats sums[CHANNELS * UNROLL] = {0};
        const Floats *tap = in;
        for (int t = 0; t < count; t++, tap += in_step, weights += UNROLL)
            for (int i = 0; i < UNROLL; i++)
                for (int c = 0; c < channels; c++) {
                    Floats *sum = &sums[step == 1 ? c * UNROLL + i : i * CHANNELS + c];
                    *sum = V(fmadd_ps)((tap + c * in_channel)[first[x + i]], all(weights[i]), *sum);
                }
        for (int g = 0; g < channels; g++) {
            const Floats *group = sums + g * UNROLL;
            if (type == U8) out[g * out_group] = (Floats)shuffle(round_to_bytes(group), by_row);
            else
                for (int i = 0; i < UNROLL; i++)
                    out[g * out_group + i] = rounds ? round_to_even(clamp(group[i], low, high)) : group[i];
        }
    }
}

// Rows must be asked for in order.
static TARGET Line filter_row(const Work *w, Ring *ring, int row) {
    const Pass *p = w->pass;
    const Filter *f = &p->filter;
    const int channels = p->reader.planes * p->reader.step, type = f->rounds && p->reader.type == U8 ? U8 : F32;
    const size_t span = f->out_span * SIZES[type];
    uint8_t *band = w->scratch + f->band, *lanes = w->scratch + f->lanes, *results = w->scratch + f->results;
    if (row % LANES_32 == 0) {
        for (int i = 0; i < LEAST(LANES_32, p->rows - row); i++)
            filter_down(w, ring, row + i, (float *)(band + i * f->band_pitch));
        transpose(lanes, sizeof(Floats), band, f->band_pitch, LANES_32, p->reader.planes * f->in_span, sizeof(float));
#define CASE(COUNT, STEP, TYPE)                                                                                        \
    if (channels == COUNT && f->step == STEP && type == TYPE)                                                          \
        filter_across(w, (const Floats *)lanes, (Floats *)results, COUNT, STEP, TYPE);
        CASE(1, 1, U8) CASE(CHANNELS, 1, U8) CASE(CHANNELS, CHANNELS, U8)
        CASE(1, 1, F32) CASE(CHANNELS, 1, F32) CASE(CHANNELS, CHANNELS, F32)
#undef CASE
                transpose(band, f->band_pitch, results, sizeof(Floats), channels * span / sizeof(float), LANES_32,
                          sizeof(float));
    }
    return line_at(band + row % LANES_32 * f->band_pitch, channels == 1 ? 0 : span, type, f->step);
}
