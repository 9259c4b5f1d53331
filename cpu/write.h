// Takes a line of content through the pass's arithmetic and into the tensor.

typedef struct {
    Weave joining, splitting;
} Weaves;

typedef struct {
    Weaves weaves;
    Swap swap;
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
    uint8_t *planes = w->scratch + w->pass->computed[0];
    const size_t pitch = w->pass->pitch;
    line = planar(w, weaves, line, count);
    for (int c = 0; c < CHANNELS; c++) convert(planes + c * pitch, type, line.channels[c], line.type, count, NULL);
    return line_at(planes, pitch, type, 1);
}

static TARGET Line planar_as(const Work *w, Weaves *weaves, Line line, int type, int count) {
    return line.type == type ? planar(w, weaves, line, count) : planar_copy(w, weaves, line, type, count);
}

// Returns planes of float32, unless the last op can write to the tensor, which it does if that is given.
static TARGET Line apply_ops(const Work *w, Writer *writer, Line line, int count, int op_count, uint8_t *tensor, size_t plane) {
    const Pass *p = w->pass;
    if (line.type != F32 || line.step > CHANNELS || line.reversed || count < LANES_32 || !op_count)
        line = planar_copy(w, &writer->weaves, line, F32, count);
    for (int i = 0; i < op_count; i++) {
        const int direct = tensor && i == op_count - 1 && count >= LANES_32, step = direct ? p->out_step : 1;
        uint8_t *out = direct ? tensor : w->scratch + p->computed[1 - i % 2];
        const size_t pitch = direct ? plane : p->pitch;
        const Op *op = (const Op *)(w->tables + p->ops) + i;
        apply_op(*op, writer->mean, line, count < LANES_32 ? LANES_32 : count, out, pitch,
                 direct ? p->out_planes : CHANNELS, step);
        line = line_at(out, pitch, F32, step);
    }
    return line;
}

static size_t pixel_bytes(const Pass *p) { return p->out_step * SIZES[p->out_type]; }
static size_t plane_bytes(const Pass *p) { return pixel_bytes(p) * p->out_width * p->out_height + p->out_gap; }
static uint8_t *tensor_pixel(const Work *w, size_t x, size_t y) {
    return w->out + (y * w->pass->out_width + x) * pixel_bytes(w->pass);
}

// How far on in the tensor the row lies that is written next.
static ptrdiff_t next_row(const Pass *p) { return (p->upward ? -1 : 1) * (ptrdiff_t)(p->out_width * pixel_bytes(p)); }

// Returns the line with its pixels and channels in order, in the tensor if that is given.
static TARGET Line swapped(const Work *w, Writer *writer, Line line, int count, uint8_t *tensor, size_t plane) {
    const Pass *p = w->pass;
    uint8_t *out = tensor ? tensor : w->scratch + p->read;
    const size_t pitch = tensor ? plane : p->pitch;
    const Later later = {line.later, tensor ? next_row(p) : 0};
    for (int c = 0; c < (tensor ? p->out_planes : CHANNELS / line.step); c++)
        swap_pixels(out + c * pitch, line.channels[c], (size_t)count * line.step * SIZES[line.type], line.mirrored,
                    later, swap_for(&writer->swap, &line));
    return line_at(out, pitch, line.type, line.step);
}

// Writes count pixels to the tensor's planes, which are a pitch apart. The last kernel to have work writes there itself.
static TARGET void write_line(const Work *w, Writer *writer, Line line, int count, uint8_t *out, size_t pitch) {
    const Pass *p = w->pass;
    const Op *ops = (const Op *)(w->tables + p->ops);
    if (line.mirrored || (line.reversed && line.step == p->out_step)) {
        const int last = !p->op_count && !writer->scales && line.type == p->out_type && line.step == p->out_step;
        line = swapped(w, writer, line, count, last ? out : NULL, pitch);
    }
    if (p->op_count == 2 && ops[0].kind == MIX && ops[1].kind == ROUND && line.type == U8 && count >= LANES_8) {
        uint8_t *gray = !writer->scales && p->out_type == U8 && p->out_planes * p->out_step == 1
                            ? out
                            : w->scratch + p->computed[0];
        gray_bytes(ops[0], planar(w, &writer->weaves, line, count), count, gray, line.channels[0] + line.later);
        line = line_at(gray, 0, U8, 1);
    } else if (p->op_count) {
        line = apply_ops(w, writer, line, count, p->op_count, !writer->scales && p->out_type == F32 ? out : NULL, pitch);
    }
    if (line.step != p->out_step) line = planar(w, &writer->weaves, line, count);
    const int unchanged = !writer->scales && line.type == p->out_type, values = count * p->out_step;
    if (line.step != p->out_step) {
        uint8_t *pixels = unchanged ? out : w->scratch + p->shuffled;
        interleave(pixels, line.channels, count, weave_for(&writer->weaves.joining, SIZES[line.type], CHANNELS));
        line.channels[0] = pixels;
    }
    for (int c = 0; c < p->out_planes && line.channels[0] != out; c++) {
        if (unchanged) copy(out + c * pitch, line.channels[c], (size_t)values * SIZES[line.type], line.later);
        else
            convert(out + c * pitch, p->out_type, line.channels[c], line.type, values,
                    writer->scales ? &writer->affines[c] : NULL);
    }
}

static int lacks_padding(const Pass *p) { return !p->padded && (p->width < p->out_width || p->height < p->out_height); }

static TARGET void prepare_writer(const Work *w, Writer *writer) {
    const Pass *p = w->pass;
    for (int c = 0; c < p->out_planes; c++) {
        Affine *affine = &writer->affines[c];
        affine->doubles = p->doubles, affine->floor = p->floor;
        affine->factor =
            p->scale[0] >= 1 && p->scale[0] * UINT8_MAX <= LEAST(HIGHEST[p->out_type], UINT16_MAX) ? p->scale[0] : 0;
        for (int i = 0; i < CHANNELS * LANES_32; i++) {
            const int channel = p->out_step == 1 ? c : i % CHANNELS;
            affine->scale[i] = p->scale[channel], affine->offset[i] = p->offset[channel];
            if (i < CHANNELS * LANES_64) affine->wide_scale[i] = p->scale[channel], affine->wide_offset[i] = p->offset[channel];
            if (p->scale[channel] != affine->factor || p->offset[channel] != 0) affine->factor = 0;
            writer->scales |= p->scale[channel] != 1 || p->offset[channel] != 0;
        }
    }
    if (!lacks_padding(p)) return;
    float *fill = (float *)(w->scratch + p->made);
    for (int i = 0; i < p->out_width; i++) fill[i] = p->fill;
    write_line(w, writer, line_at((const uint8_t *)fill, 0, F32, 1), p->out_width, w->scratch + p->padding, p->pitch);
}

// Writes all that lies around the content.
static TARGET void write_padding(const Work *w) {
    const Pass *p = w->pass;
    const size_t pixel = pixel_bytes(p), row = p->out_width * pixel;
    for (int c = 0; c < p->out_planes; c++)
        for (int y = 0; y < p->out_height; y++) {
            const int beside = y >= p->top && y < p->top + p->height;
            const size_t left = beside ? p->left * pixel : row, right = beside ? (p->left + p->width) * pixel : row;
            const uint8_t *padding = w->scratch + p->padding + c * p->pitch;
            uint8_t *out = tensor_pixel(w, 0, y) + c * plane_bytes(p);
            if (left) copy(out, padding, left, 0);
            if (right < row) copy(out + right, padding, row - right, 0);
        }
}
