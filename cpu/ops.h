// plan.Op, on rows of float32. The reference does the same operations in the same order.

typedef struct {
    Floats r, g, b;
} Pixels;

INLINE Floats mix_row(const float *weights, Pixels v) {
    return V(fmadd_ps)(v.b, all(weights[2]), V(fmadd_ps)(v.g, all(weights[1]), V(fmadd_ps)(v.r, all(weights[0]), all(weights[3]))));
}

INLINE Floats truncated(const Op *op, Floats values) { return op->whole ? round_down(values) : values; }

INLINE Floats gray_of(const Op *op, Pixels v) { return truncated(op, mix_row((const float[]){0.2989f, 0.587f, 0.114f, 0}, v)); }

INLINE Pixels blend_with(const Op *op, Pixels v, Floats other) {
#define BLEND(values) truncated(op, clamp(V(fmadd_ps)(other, all(1 - op->factor), values * op->factor), 0, op->top))
    return (Pixels){BLEND(v.r), BLEND(v.g), BLEND(v.b)};
#undef BLEND
}

INLINE Pixels to_hsv(Pixels v) {
    const Floats zero = all(0), value = V(max_ps)(V(max_ps)(v.r, v.g), v.b), spread = value - V(min_ps)(V(min_ps)(v.r, v.g), v.b);
    const Mask red = v.r == value, green = v.g == value;
    const Floats turn = choose(red, v.g - v.b, choose(green, v.b - v.r, v.r - v.g)) / (6 * spread);
    const Floats hue = turn + choose(red, zero, choose(green, all(1.f / 3), all(2.f / 3)));
    return (Pixels){choose(spread == zero, zero, choose(hue < zero, hue + 1, hue)), choose(value > zero, spread / value, zero), value};
}

INLINE Pixels from_hsv(Pixels v) {
    const Floats sector = 6 * (v.r - round_down(v.r));
#define DISTANCE(from) V(max_ps)(sector - from, from - sector)
#define CHANNEL(share) (1 - v.g + v.g * clamp(share, 0, 1)) * v.b
    return (Pixels){CHANNEL(DISTANCE(3) - 1), CHANNEL(2 - DISTANCE(2)), CHANNEL(2 - DISTANCE(4))};
#undef CHANNEL
#undef DISTANCE
}

INLINE Pixels load_pixels(const uint8_t *from, size_t pitch) { return (Pixels){load_floats(from), load_floats(from + pitch), load_floats(from + 2 * pitch)}; }

// Changes three planes in place.
static TARGET void apply_op(Op op, float mean, uint8_t *planes, size_t pitch, int count) {
#define EACH(...)                                                                                            \
    for (uint8_t *at = planes; at < planes + count * sizeof(float); at += sizeof(Floats)) {                  \
        const Pixels v = load_pixels(at, pitch), result = __VA_ARGS__;                                       \
        store_floats(at, result.r), store_floats(at + pitch, result.g), store_floats(at + 2 * pitch, result.b); \
    }                                                                                                        \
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

static TARGET double sum_of_grays(const Op *op, const uint8_t *planes, size_t pitch, int count) {
    Floats sums = all(0);
    Mask lanes;
    for (int i = 0; i < LANES_32; i++) lanes[i] = i;
    for (int x = 0; x < count; x += LANES_32) sums += choose(lanes < count - x, gray_of(op, load_pixels(planes + x * sizeof(float), pitch)), all(0));
    double sum = 0;
    for (int i = 0; i < LANES_32; i++) sum += sums[i];
    return sum;
}
