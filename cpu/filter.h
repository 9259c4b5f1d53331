// Resampling with any number of taps, in float32. It goes down the columns first, where neighbouring values
// share their weights. A band of those rows is then turned, so that along a row each lane is a row of its own.

// Ring keeps the source rows that were last read.
typedef struct {
    int rows[RING_ROWS];
    Line lines[RING_ROWS];
} Ring;

enum { UNROLL = 4, STRETCH = UNROLL * LANES_32 };

// Returns a row as uint8 or float32, of which a STRETCH may be read.
static TARGET const Line *ring_row(const Work *w, Ring *ring, int y) {
    const Pass *p = w->pass;
    const Reader *r = &p->reader;
    const Filter *f = &p->filter;
    const int slot = y % LEAST(f->down.count, RING_ROWS), values = r->columns * r->step;
    Line *line = &ring->lines[slot];
    if (ring->rows[slot] == y) return line;
    ring->rows[slot] = y;
    uint8_t *own = w->scratch + f->ring + slot * r->planes * f->ring_pitch;
    const int fit = (r->type == U8 || r->type == F32) && (r->how != READ_IN_PLACE || values >= STRETCH);
    // The row after the last may not exist, but a prefetch does not mind.
    *line = fit ? read_row(w, y, y + 2, own, f->ring_pitch) : read_row(w, y, y + 2, w->scratch + p->made, p->pitch);
    for (int c = 0; !fit && c < r->planes; c++) {
        convert(own + c * f->ring_pitch, F32, line->channels[c], r->type, values, NULL);
        line->channels[c] = own + c * f->ring_pitch, line->type = F32;
    }
    return line;
}

INLINE void sum_rows(float *out, const uint8_t *const *rows, const float *weights, int count, int values, int type) {
    for (int next = 0; next < values; next += STRETCH) {
        const int x = values < STRETCH ? 0 : LEAST(next, values - STRETCH); // the last stretch overlaps, and stays inside
        Floats sums[UNROLL] = {0};
        for (int t = 0; t < count; t++)
            for (int i = 0; i < UNROLL; i++)
                sums[i] = V(fmadd_ps)(load_as_floats(rows[t] + (x + i * LANES_32) * SIZES[type], type), all(weights[t]), sums[i]);
        for (int i = 0; i < UNROLL; i++) store_floats(out + x + i * LANES_32, sums[i]);
    }
}

static TARGET void filter_down(const Work *w, Ring *ring, int row, float *out) {
    const Pass *p = w->pass;
    const Filter *f = &p->filter;
    const int first = ((const int32_t *)(w->tables + f->down.first))[row], values = p->reader.columns * p->reader.step;
    const float *weights = (const float *)(w->tables + f->down.weights) + (size_t)row * f->down.count;
    int taps = f->down.count;
    while (taps > 1 && weights[taps - 1] == 0) taps--;
    for (int done = 0; done < taps; done += RING_ROWS) {
        const int count = LEAST(taps - done, RING_ROWS);
        const uint8_t *rows[CHANNELS][RING_ROWS];
        int type = U8;
        for (int t = 0; t < count; t++) {
            const Line *line = ring_row(w, ring, first + done + t);
            for (int c = 0; c < CHANNELS; c++) rows[c][t] = line->channels[c];
            type = line->type;
        }
        for (int c = 0; c < p->reader.planes; c++) {
            float *sum = out + c * f->in_span, *part = done ? (float *)(w->scratch + f->lanes) : sum;
            if (type == U8) sum_rows(part, rows[c], weights + done, count, values, U8);
            else sum_rows(part, rows[c], weights + done, count, values, F32);
            for (int i = 0; done && i < values; i++) sum[i] += part[i];
        }
    }
}

INLINE void filter_across(const Work *w, const Floats *in, Floats *out, int channels) {
    const Pass *p = w->pass;
    const Reader *r = &p->reader;
    const Filter *f = &p->filter;
    const int32_t *first = (const int32_t *)(w->tables + f->across.first);
    const float *weights = (const float *)(w->tables + f->across.weights);
    const int in_step = r->step, out_step = f->step, out_channel = out_step == 1 ? f->out_span : 1, count = f->across.count, rounds = f->rounds;
    const int in_channel = in_step == 1 ? f->in_span : r->reversed ? -1 : 1;
    const float low = LOWEST[r->type], high = HIGHEST[r->type];
    in += 2 * r->reversed;
    for (int x = 0, columns = p->columns; x < columns; x++, weights += count, out += out_step) {
        const Floats *tap = in + first[x] * in_step;
        Floats sums[CHANNELS] = {0};
        for (int t = 0; t < count; t++, tap += in_step)
            for (int c = 0; c < channels; c++) sums[c] = V(fmadd_ps)(tap[c * in_channel], all(weights[t]), sums[c]);
        for (int c = 0; c < channels; c++) out[c * out_channel] = rounds ? round_to_even(clamp(sums[c], low, high)) : sums[c];
    }
}

// Rows must be asked for in order.
static TARGET Line filter_row(const Work *w, Ring *ring, int row) {
    const Pass *p = w->pass;
    const Filter *f = &p->filter;
    const int channels = p->reader.planes * p->reader.step;
    uint8_t *band = w->scratch + f->band, *lanes = w->scratch + f->lanes, *results = w->scratch + f->results;
    if (row % LANES_32 == 0) {
        for (int i = 0; i < LEAST(LANES_32, p->rows - row); i++) filter_down(w, ring, row + i, (float *)(band + i * f->band_pitch));
        transpose(lanes, sizeof(Floats), band, f->band_pitch, LANES_32, p->reader.planes * f->in_span, sizeof(float));
        if (channels == 1) filter_across(w, (const Floats *)lanes, (Floats *)results, 1);
        else filter_across(w, (const Floats *)lanes, (Floats *)results, CHANNELS);
        transpose(band, f->band_pitch, results, sizeof(Floats), channels * f->out_span, LANES_32, sizeof(float));
    }
    return line_at(band + row % LANES_32 * f->band_pitch, channels == 1 ? 0 : f->out_span * sizeof(float), F32, f->step);
}
