// From the source to a pixel of content: colour, then the warp, then the taps.

// Adding so much leaves no bits for a fraction. That rounds as rintf does, which has an eighth of the speed.
__device__ float to_level(float value) { return clamp(value, 0.f, 255.f) + 0x1.8p23f - 0x1.8p23f; }

// With no bits for a fraction, a sum that is rounded down gains only the whole part of each product.
__device__ Floats add_floors(const Color &k, float luma, float u, float v) {
    const float lift = 0x1.8p23f, y = __fmaf_rd(luma, 1.f, lift);
    Floats sums = {{__fmaf_rd(v, k.first_v, y), __fmaf_rd(u, k.middle_u, __fmaf_rd(v, k.middle_v, y)),
                    __fmaf_rd(u, k.last_u, y)}};
    EACH_CHANNEL sums.channel[c] = clamp(sums.channel[c] - lift, 0.f, 255.f);
    return sums;
}

__device__ Floats to_rgb(const Color &k, bool floors, float first, float second, float third) {
    const float luma = fmaf(first, k.luma, k.bias), u = second - k.neutral, v = third - k.neutral;
    if (floors) return add_floors(k, luma, u, v);
    return {{to_level(fmaf(v, k.first_v, luma)), to_level(fmaf(u, k.middle_u, fmaf(v, k.middle_v, luma))),
             to_level(fmaf(u, k.last_u, luma))}};
}

// Sampler reads samples of one Type. With ANY it asks the pass, for each sample.
constexpr int ANY = -1;

template <int Type, typename Real> struct Sampler {
    const Pass &p;

    __device__ Pixel<Real> source(int x, int y) const {
        Pixel<Real> pixel;
        EACH_CHANNEL {
            const Component &in = p.in[c];
            pixel.channel[c] =
                load<Real>(p, Type == ANY ? p.in_type : Type,
                           in.first + (int64_t)(y >> in.shift_y) * in.stride + (x >> in.shift_x) * in.step);
        }
        if (!p.color.converts) return pixel;
        const bool floors = Type != U16 && p.color.floors;
        return cast<Real>(to_rgb(p.color, floors, pixel.channel[0], pixel.channel[1], pixel.channel[2]));
    }

    __device__ static void add(Pixel<Real> &sum, const Pixel<Real> &pixel, Real weight) {
        EACH_CHANNEL sum.channel[c] = fma(pixel.channel[c], weight, sum.channel[c]);
    }

    // Places are found in doubles: at 16384 pixels, a float is a thousandth of a pixel off.
    __device__ Pixel<Real> warped(int column, int row) const {
        const Warp &w = p.warp;
        const double *m = w.matrix;
        const double x = clamp<double>(fma(m[0], (double)column, fma(m[1], (double)row, m[2])), w.left - 1, w.right);
        const double y = clamp<double>(fma(m[3], (double)column, fma(m[4], (double)row, m[5])), w.top - 1, w.bottom);
        const int left = floor(x), top = floor(y);
        const float across = w.nearest ? 0 : x - left, down = w.nearest ? 0 : y - top;
        Pixel<Real> sum = {};
#pragma unroll 1
        for (int corner = 0; corner < 4; corner++) {
            const int i = left + corner % 2, j = top + corner / 2;
            const float weight = (corner % 2 ? across : 1 - across) * (corner / 2 ? down : 1 - down);
            if (weight != 0)
                add(sum, i >= w.left && i < w.right && j >= w.top && j < w.bottom
                    ? source(i, j) : Pixel<Real>{{w.fill, w.fill, w.fill}}, weight);
        }
        if (w.rounds) EACH_CHANNEL sum.channel[c] = rint(sum.channel[c]);
        return sum;
    }

    // A tap of weight 0 is not read.
    template <bool Warped> __device__ Pixel<Real> filtered(int column, int row) const {
        const int left = read<int32_t>(p.columns.first, column), top = read<int32_t>(p.rows.first, row);
        Pixel<Real> sum = {};
#pragma unroll 1
        for (int j = 0; j < p.rows.count; j++) {
            const float down = read<float>(p.rows.weights, row * p.rows.count + j);
            Pixel<Real> line = {};
#pragma unroll 1
            for (int i = 0; down != 0 && i < p.columns.count; i++) {
                const float across = read<float>(p.columns.weights, column * p.columns.count + i);
                if (across != 0) add(line, Warped ? warped(left + i, top + j) : source(left + i, top + j), across);
            }
            add(sum, line, down);
        }
        if (p.rounds) EACH_CHANNEL sum.channel[c] = rint(saturate(sum.channel[c], p.in_range));
        return sum;
    }

    template <bool Warped> __device__ Pixel<Real> content(int x, int y) const {
        return filtered<Warped>(p.transpose ? y : x, p.transpose ? x : y);
    }
};
