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

__device__ Floats blend(const Op &op, Floats v, float other) {
    EACH_CHANNEL v.channel[c] = truncated(op, clamp(fmaf(other, 1 - op.factor, v.channel[c] * op.factor), 0.f, op.top));
    return v;
}

// Integers add up to the same sum in any order, so a mean does not depend on how threads were scheduled.
constexpr double GRAY_UNIT = 1 << 24;

__device__ float mean_gray(const Pass &p) { return p.gray_sum / (GRAY_UNIT * p.width * p.height); }

// Each op is read once for all of the pixels.
template <int N> __device__ void apply_ops(const Pass &p, Floats (&pixels)[N], int count) {
#pragma unroll 1
    for (const Op *next = (const Op *)p.ops; count--; next++) {
        const Op op = *next;
        if (op.kind == MIX) {
            EACH(n, N) {
                const Floats v = pixels[n];
                EACH_CHANNEL pixels[n].channel[c] = mix_row(op.matrix[c], v);
            }
        } else if (op.kind == ROUND) {
            EACH(n, N) EACH_CHANNEL pixels[n].channel[c] = rintf(pixels[n].channel[c]);
        } else if (op.kind == TO_HSV) {
            EACH(n, N) pixels[n] = to_hsv(pixels[n].channel[0], pixels[n].channel[1], pixels[n].channel[2]);
        } else if (op.kind == FROM_HSV) {
            EACH(n, N) pixels[n] = from_hsv(pixels[n].channel[0], pixels[n].channel[1], pixels[n].channel[2]);
        } else {
            const float mean = op.kind == BLEND_WITH_MEAN ? mean_gray(p) : 0;
            EACH(n, N) pixels[n] = blend(op, pixels[n], op.kind == BLEND_WITH_GRAY ? gray_of(op, pixels[n]) : mean);
        }
    }
}
