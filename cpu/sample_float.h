// Row kernels that resample a float tensor, for chains that resize after to_dtype.

// Resamples source row y along its length, into float32.
static TARGET void sample_floats(const Work *w, int y, uint8_t *out) {
    const Pass *p = w->pass;
    const int32_t *offsets = (const int32_t *)(w->arena + p->column_offsets);
    const float *weights = (const float *)(w->arena + p->column_weights);
    for (int c = 0; c < CHANNELS; c++) {
        const Component *at = &p->components[c];
        const float *row = (const float *)source_row(w, c, y);
        if (p->in_type == F16) {
            if (c == 0 || at->plane != at[-1].plane) {
                Affine identity = {0};
                for (int i = 0; i < CHANNELS * LANES_32; i++) identity.scale[i] = 1;
                convert(w->arena + p->widened, F32, (const uint8_t *)row, F16, at->row_bytes / F16, &identity);
            }
            row = (const float *)(w->arena + p->widened);
        }
        row += at->offset / p->in_type;
        float *restrict to = (float *)(out + c * p->pitch);
        for (int x = 0, columns = p->columns; x < columns; x++) {
            const float left = row[offsets[2 * x]];
            to[x] = __builtin_fmaf(row[offsets[2 * x + 1]] - left, weights[x], left);
        }
    }
}

static TARGET void blend_floats(const Work *w, const uint8_t *upper, const uint8_t *lower, float weight, uint8_t *out) {
    const Floats down = V(set1_ps)(weight);
    for (int i = 0, bytes = w->pass->columns * F32; i < bytes; i += sizeof(Floats)) {
        Floats top = load_as_floats(upper + i, F32);
        store_as(out + i, F32, V(fmadd_ps)(V(sub_ps)(load_as_floats(lower + i, F32), top), down, top));
    }
}
