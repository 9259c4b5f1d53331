// plan.Op, on rows of float32. The reference does the same operations in the same order.

typedef struct {
    Floats r, g, b;
} Pixels;

INLINE Floats mix_row(const float *weights, Pixels v) {
    return V(fmadd_ps)(v.b, all(weights[2]),
                       V(fmadd_ps)(v.g, all(weights[1]), V(fmadd_ps)(v.r, all(weights[0]), all(weights[3]))));
}

INLINE Floats truncated(const Op *op, Floats values) { return op->whole ? round_down(values) : values; }

INLINE Floats gray_of(const Op *op, Pixels v) { return truncated(op, mix_row((const float[]){0.2989f, 0.587f, 0.114f, 0}, v)); }

INLINE Pixels blend_with(const Op *op, Pixels v, Floats other) {
#define BLEND(values) truncated(op, clamp(V(fmadd_ps)(other, all(1 - op->factor), values * op->factor), 0, op->top))
    return (Pixels){BLEND(v.r), BLEND(v.g), BLEND(v.b)};
#undef BLEND
}

INLINE Pixels to_hsv(Pixels v) {
    const Floats zero = all(0), value = V(max_ps)(V(max_ps)(v.r, v.g), v.b);
    const Floats spread = value - V(min_ps)(V(min_ps)(v.r, v.g), v.b);
    const Mask red = v.r == value, green = v.g == value;
    const Floats turn = choose(red, v.g - v.b, choose(green, v.b - v.r, v.r - v.g)) / (6 * spread);
    const Floats hue = turn + choose(red, zero, choose(green, all(1.f / 3), all(2.f / 3)));
    return (Pixels){choose(spread == zero, zero, choose(hue < zero, hue + 1, hue)),
                    choose(value > zero, spread / value, zero), value};
}

INLINE Pixels from_hsv(Pixels v) {
    const Floats sector = 6 * (v.r - round_down(v.r));
#define DISTANCE(from) V(max_ps)(sector - from, from - sector)
#define CHANNEL(share) (1 - v.g + v.g * clamp(share, 0, 1)) * v.b
    return (Pixels){CHANNEL(DISTANCE(3) - 1), CHANNEL(2 - DISTANCE(2)), CHANNEL(2 - DISTANCE(4))};
#undef CHANNEL
#undef DISTANCE
}

INLINE Pixels load_pixels(const uint8_t *from, size_t pitch) {
    return (Pixels){load_floats(from), load_floats(from + pitch), load_floats(from + 2 * pitch)};
}

#define PICK(low, i, j, high, k, l) V(shuffle_ps)(low, high, i | j << 2 | k << 4 | l << 6)

// Three lanes hold r g b r, g b r g, b r g b.
INLINE Pixels load_interleaved(const uint8_t *from) {
    fetch_ahead(from, CHANNELS * LANES_8);
    const Floats a = (Floats)load_lanes(from, 48), b = (Floats)load_lanes(from + 16, 48), c = (Floats)load_lanes(from + 32, 48);
    const Floats early_gb = PICK(a, 1, 2, b, 0, 1), late_rg = PICK(b, 2, 3, c, 1, 2);
    return (Pixels){PICK(a, 0, 3, late_rg, 0, 2), PICK(early_gb, 0, 2, late_rg, 1, 3), PICK(early_gb, 1, 3, c, 0, 3)};
}

INLINE void store_interleaved(uint8_t *to, Pixels v) {
    const Floats rg = PICK(v.r, 0, 2, v.g, 0, 2), gb = PICK(v.g, 1, 3, v.b, 1, 3), br = PICK(v.b, 0, 2, v.r, 1, 3);
    store_woven(
        to, (Ints[]){(Ints)PICK(rg, 0, 2, br, 0, 2), (Ints)PICK(gb, 0, 2, rg, 1, 3), (Ints)PICK(br, 1, 3, gb, 1, 3)},
        CHANNELS);
}

#undef PICK

// Takes at least a vector of pixels to another place, as out_planes planes of pixels of out_step values.
static TARGET void apply_op(Op op, float mean, Line in, int count, uint8_t *out, size_t pitch, int out_planes, int out_step) {
#define EACH(...)                                                                                                          \
    EACH_STRIDE(at, count * sizeof(float), LANES_8) {                                                                      \
        const Pixels v = in.step == CHANNELS ? load_interleaved(in.channels[0] + CHANNELS * at)                            \
            : (Pixels){load_floats(in.channels[0] + at), load_floats(in.channels[1] + at), load_floats(in.channels[2] + at)}; \
        const Pixels result = __VA_ARGS__;                                                                                 \
        if (out_step == CHANNELS) store_interleaved(out + CHANNELS * at, result);                                          \
        else store_floats(out + at, result.r);                                                                             \
        if (out_planes == CHANNELS) store_floats(out + pitch + at, result.g), store_floats(out + 2 * pitch + at, result.b); \
    }                                                                                                                      \
    break
    switch (op.kind) {
    case MIX: EACH({mix_row(op.matrix[0], v), mix_row(op.matrix[1], v), mix_row(op.matrix[2], v)});
    case ROUND: EACH({round_to_even(v.r), round_to_even(v.g), round_to_even(v.b)});
    case TO_HSV: EACH(to_hsv(v));
    case FROM_HSV: EACH(from_hsv(v));
    case BLEND_WITH_BLACK: EACH(blend_with(&op, v, all(0)));
    case BLEND_WITH_GRAY: EACH(blend_with(&op, v, gray_of(&op, v)));
    case BLEND_WITH_MEAN: EACH(blend_with(&op, v, all(mean)));
    }
#undef EACH
}

// A MIX to grey and its ROUND, from three planes of at least a vector of uint8 to one. It starts to fetch later pixels.
static TARGET void gray_bytes(Op mix, Line in, int count, uint8_t *out, const uint8_t *later) {
    EACH_STRIDE(at, count, LANES_8) {
        Ints planes[CHANNELS][4];
        Floats grays[4];
        for (int c = 0; c < CHANNELS; c++) widen_bytes(load(in.channels[c] + at), planes[c]);
        for (int i = 0; i < 4; i++)
            grays[i] = mix_row(mix.matrix[0], (Pixels){V(cvtepi32_ps)(planes[0][i]), V(cvtepi32_ps)(planes[1][i]),
                                                       V(cvtepi32_ps)(planes[2][i])});
        store(out + at, round_to_bytes(grays));
        for (int line = 0; line < CHANNELS * LANES_8; line += 64) fetch_later(later + CHANNELS * at + line);
    }
}

static TARGET double sum_of_grays(const Op *op, const uint8_t *planes, size_t pitch, int count) {
    Floats sums = all(0);
    Mask lanes;
    for (int i = 0; i < LANES_32; i++) lanes[i] = i;
    for (int x = 0; x < count; x += LANES_32)
        sums += choose(lanes < count - x, gray_of(op, load_pixels(planes + x * sizeof(float), pitch)), all(0));
    double sum = 0;
    for (int i = 0; i < LANES_32; i++) sum += sums[i];
    return sum;
}
