// plan.Op. The reference does the same operations in the same order.

__device__ float mix_row(const float *weights, const Floats &v) {
    return fmaf(v.channel[2], weights[2], fmaf(v.channel[1], weights[1], fmaf(v.channel[0], weights[0], weights[3])));
}

__device__ float truncated(const Op &op, float value) { return op.whole ? floorf(value) : value; }

__device__ float gray_of(const Op &op, const Floats &v) {
    return truncated(op, fmaf(v.channel[2], 0.114f, fmaf(v.channel[1], 0.587f, v.channel[0] * 0.2989f)));
}

__device__ Floats to_hsv(float r, float g, float b) {
    const float value = fmaxf(fmaxf(r, g), b), spread = value - fminf(fminf(r, g), b);
    const float turn = (r == value ? g - b : g == value ? b - r : r - g) / (6 * spread);
    const float hue = turn + (r == value ? 0 : g == value ? 1.f / 3 : 2.f / 3);
    return {{spread == 0 ? 0 : hue < 0 ? hue + 1 : hue, value > 0 ? spread / value : 0, value}};
}

__device__ Floats from_hsv(float hue, float saturation, float value) {
    const float sector = 6 * (hue - floorf(hue));
    Floats v = {{fabsf(sector - 3) - 1, 2 - fabsf(sector - 2), 2 - fabsf(sector - 4)}};
    EACH_CHANNEL v.channel[c] = (1 - saturation + saturation * clamp(v.channel[c], 0.f, 1.f)) * value;
    return v;
}

// Integers add up to the same sum in any order, so a mean does not depend on how threads were scheduled.
constexpr double GRAY_UNIT = 1 << 24;

__device__ float mean_gray(const Pass &p) { return p.gray_sum / (GRAY_UNIT * p.width * p.height); }

__device__ Floats apply_ops(const Pass &p, Floats v, int count) {
#pragma unroll 1
    for (const Op *op = (const Op *)p.ops; count--; op++) {
        if (op->kind == MIX) {
            v = {{mix_row(op->matrix[0], v), mix_row(op->matrix[1], v), mix_row(op->matrix[2], v)}};
        } else if (op->kind == ROUND) {
            EACH_CHANNEL v.channel[c] = rintf(v.channel[c]);
        } else if (op->kind == TO_HSV) {
            v = to_hsv(v.channel[0], v.channel[1], v.channel[2]);
        } else if (op->kind == FROM_HSV) {
            v = from_hsv(v.channel[0], v.channel[1], v.channel[2]);
        } else {
            const float other = op->kind == BLEND_WITH_GRAY ? gray_of(*op, v) : op->kind == BLEND_WITH_MEAN ? mean_gray(p) : 0;
            EACH_CHANNEL v.channel[c] =
                truncated(*op, clamp(fmaf(other, 1 - op->factor, v.channel[c] * op->factor), 0.f, op->top));
        }
    }
    return v;
}
