// Takes a line of content through the pass's arithmetic and into the tensor.

typedef struct {
    Weave joining, splitting;
} Weaves;

typedef struct {
    Weaves weaves;
    Affine affines[CHANNELS];
    int scales;
    float mean;
} Writer;

static TARGET Line planar(const Work *w, Weaves *weaves, Line line, int count) {
    if (line.step == 1) return line;
    uint8_t *planes = w->scratch + w->pass->separated;
    const ptrdiff_t pitch = w->pass->pitch;
    separate(planes, pitch, line.channels[0], count, weave_for(&weaves->splitting, SIZES[line.type], line.step));
    return line.reversed ? line_at(planes + 2 * pitch, -pitch, line.type, 1) : line_at(planes, pitch, line.type, 1);
}

// Returns a copy in planes of the given type, which the caller may change.
static TARGET Line planar_copy(const Work *w, Weaves *weaves, Line line, int type, int count) {
    uint8_t *planes = w->scratch + w->pass->computed;
    const size_t pitch = w->pass->pitch;
    line = planar(w, weaves, line, count);
    for (int c = 0; c < CHANNELS; c++) convert(planes + c * pitch, type, line.channels[c], line.type, count, NULL);
    return line_at(planes, pitch, type, 1);
}

static TARGET Line planar_as(const Work *w, Weaves *weaves, Line line, int type, int count) {
    return line.type == type ? planar(w, weaves, line, count) : planar_copy(w, weaves, line, type, count);
}

static TARGET Line apply_ops(const Work *w, Writer *writer, Line line, int count, int op_count) {
    const Pass *p = w->pass;
    line = planar_copy(w, &writer->weaves, line, F32, count);
    for (int i = 0; i < op_count; i++) apply_op(((const Op *)(w->tables + p->ops))[i], writer->mean, w->scratch + p->computed, p->pitch, count);
    return line;
}

// Writes count pixels to the tensor's planes, which are a pitch apart.
static TARGET void write_line(const Work *w, Writer *writer, Line line, int count, uint8_t *out, size_t pitch) {
    const Pass *p = w->pass;
    if (p->op_count) line = apply_ops(w, writer, line, count, p->op_count);
    if (line.step != p->out_step || line.reversed) line = planar(w, &writer->weaves, line, count);
    if (line.step != p->out_step) {
        const int done = !writer->scales && line.type == p->out_type;
        uint8_t *pixels = done ? out : w->scratch + p->shuffled;
        interleave(pixels, line.channels, count, weave_for(&writer->weaves.joining, SIZES[line.type], CHANNELS));
        if (done) return;
        line.channels[0] = pixels;
    }
    for (int c = 0; c < p->out_planes; c++)
        convert(out + c * pitch, p->out_type, line.channels[c], line.type, count * p->out_step, writer->scales ? &writer->affines[c] : NULL);
}

static int is_padded(const Pass *p) { return p->width < p->out_width || p->height < p->out_height; }

static TARGET void prepare_writer(const Work *w, Writer *writer) {
    const Pass *p = w->pass;
    for (int c = 0; c < p->out_planes; c++) {
        Affine *affine = &writer->affines[c];
        affine->doubles = p->doubles, affine->floor = p->floor;
        for (int i = 0; i < CHANNELS * LANES_32; i++) {
            const int channel = p->out_step == 1 ? c : i % CHANNELS;
            affine->scale[i] = p->scale[channel], affine->offset[i] = p->offset[channel];
            if (i < CHANNELS * LANES_64) affine->wide_scale[i] = p->scale[channel], affine->wide_offset[i] = p->offset[channel];
            writer->scales |= p->scale[channel] != 1 || p->offset[channel] != 0;
        }
    }
    if (!is_padded(p)) return;
    float *fill = (float *)(w->scratch + p->made);
    for (int i = 0; i < p->out_width; i++) fill[i] = p->fill;
    write_line(w, writer, line_at((const uint8_t *)fill, 0, F32, 1), p->out_width, w->scratch + p->padding, p->pitch);
}

// Writes row y of the tensor: the line between its padding, or only padding.
static TARGET void write_row(const Work *w, Writer *writer, int y, const Line *content) {
    const Pass *p = w->pass;
    const size_t pixel = p->out_step * SIZES[p->out_type], row = p->out_width * pixel, plane = p->out_height * row;
    const size_t left = content ? p->left * pixel : row, right = content ? (p->left + p->width) * pixel : row;
    uint8_t *out = w->out + y * row;
    if (content) write_line(w, writer, *content, p->width, out + left, plane);
    for (int c = 0; c < p->out_planes; c++) {
        const uint8_t *padding = w->scratch + p->padding + c * p->pitch;
        if (left) memcpy(out + c * plane, padding, left);
        if (right < row) memcpy(out + c * plane + right, padding, row - right);
    }
}
