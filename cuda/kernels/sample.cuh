// From the source to a pixel of content: colour, then the warp, then the taps.

struct Place {
    int whole;
    float fraction;
};

// A place that has no neighbour within the bounds moves to the pixel just outside them.
__device__ Place place_of(double exact, int first, int end) {
    const int whole = __double2int_rd(exact);
    return {min(max(whole, first - 1), end), whole >= first - 1 && whole < end ? (float)(exact - whole) : 0};
}

// Sampler reads samples of one Type. With ANY it asks the pass, for each sample.
constexpr int ANY = -1;

// It has its own copy of what it needs of the pass, which so stays in registers.
template <int Type, typename Real, bool Warped> struct Sampler {
    const Source in;
    const Warp warp;
    const Taps columns, rows;

    __device__ explicit Sampler(const Pass &p) : in(p.in), warp(p.warp), columns(p.columns), rows(p.rows) {}

    __device__ uint64_t address(int c, int x, int y) const {
        const Component &at = in.components[c];
        return advanced(advanced(at.first, y >> at.shift_y, at.stride), x >> at.shift_x, at.step);
    }

    __device__ Levels converted(const Levels &samples) const {
        const uint32_t *s = samples.channel, lift = in.depth.lift;
        if (!in.color.converts) return samples;
        return to_rgb(in.color, Type != U16 && in.color.floors, s[0] << lift, s[1] << lift, s[2] << lift);
    }

    // All the loads come before any arithmetic, so that they are under way together.
    template <int N> __device__ void read_pixels(const int2 (&places)[N], Pixel<Real> (&pixels)[N]) const {
        if constexpr (Type == ANY) {
            EACH(n, N) {
                EACH_CHANNEL pixels[n].channel[c] = load<Real>(in.type, in.depth, address(c, places[n].x, places[n].y));
                if (in.color.converts) pixels[n] = cast<Real>(converted(cast<uint32_t>(pixels[n])));
            }
        } else {
            Levels samples[N];
            EACH(n, N) EACH_CHANNEL
                samples[n].channel[c] = load<uint32_t>(Type, in.depth, address(c, places[n].x, places[n].y));
            EACH(n, N) pixels[n] = cast<Real>(converted(samples[n]));
        }
    }

    __device__ static void add(Pixel<Real> &sum, const Pixel<Real> &pixel, Real weight) {
        EACH_CHANNEL sum.channel[c] = fma(pixel.channel[c], weight, sum.channel[c]);
    }

    // Adds N of the four pixels around a place. Those outside the bounds read the image's first, and do not use it.
    template <int N>
    __device__ void add_corners(Pixel<Real> &sum, int first, int2 corner, float across, float down) const {
        int2 places[N];
        bool inside[N];
        Pixel<Real> pixels[N];
        EACH(n, N) {
            const int x = corner.x + (first + n) % 2, y = corner.y + (first + n) / 2;
            inside[n] = x >= warp.left && x < warp.right && y >= warp.top && y < warp.bottom;
            places[n] = {inside[n] ? x : 0, inside[n] ? y : 0};
        }
        read_pixels(places, pixels);
        EACH(n, N) {
            const float weight = ((first + n) % 2 ? across : 1 - across) * ((first + n) / 2 ? down : 1 - down);
            if (!inside[n]) pixels[n] = {{warp.fill, warp.fill, warp.fill}};
            if (Type != ANY || weight != 0) add(sum, pixels[n], weight); // 0 times infinity is not 0
        }
    }

    // Places are found in doubles: at 16384 pixels, a float is a thousandth of a pixel off.
    __device__ Pixel<Real> warped(int column, int row) const {
        const Warp &w = warp;
        const double *m = w.matrix;
        const Place x = place_of(fma(m[0], (double)column, fma(m[1], (double)row, m[2])), w.left, w.right);
        const Place y = place_of(fma(m[3], (double)column, fma(m[4], (double)row, m[5])), w.top, w.bottom);
        const int2 corner = {x.whole, y.whole};
        constexpr int TOGETHER = Type == ANY ? 1 : 4;
        Pixel<Real> sum = {};
        if (w.nearest) {
            add_corners<1>(sum, 0, corner, 0, 0);
        } else {
#pragma unroll 1
            for (int first = 0; first < 4; first += TOGETHER)
                add_corners<TOGETHER>(sum, first, corner, x.fraction, y.fraction);
        }
        if (w.rounds) EACH_CHANNEL sum.channel[c] = rint(sum.channel[c]);
        return sum;
    }

    __device__ Pixel<Real> tap(int x, int y) const {
        if constexpr (Warped) return warped(x, y);
        Pixel<Real> pixel[1];
        read_pixels({{x, y}}, pixel);
        return pixel[0];
    }

    // Every kernel blends down and then across, so all give the same bytes. A tap of weight 0 is not read.
    __device__ Pixel<Real> filtered(int column, int row) const {
        const int left = read<int32_t>(columns.first, column), top = read<int32_t>(rows.first, row);
        Pixel<Real> sum = {};
#pragma unroll 1
        for (int i = 0; i < columns.count; i++) {
            const float across = read<float>(columns.weights, column * columns.count + i);
            Pixel<Real> line = {};
#pragma unroll 1
            for (int j = 0; across != 0 && j < rows.count; j++) {
                const float down = read<float>(rows.weights, row * rows.count + j);
                if (down != 0) add(line, tap(left + i, top + j), down);
            }
            add(sum, line, across);
        }
        return sum;
    }
};
