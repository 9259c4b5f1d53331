// From blended pixels to the result.

template <typename Real, int N> __device__ void round_blends(const Pass &p, Pixel<Real> (&pixels)[N]) {
    if (!p.rounds) return;
    const Range range = p.in_range;
    EACH(n, N) EACH_CHANNEL pixels[n].channel[c] = rint(saturate(pixels[n].channel[c], range));
}

// Frame is a pass's result, and where its content lies. With transposed, x runs down the result and y across it.
struct Frame {
    int width, height, left, top, columns, rows, step_x, step_y;

    __device__ bool has_column(int x) const { return (unsigned)(x - left) < (unsigned)columns; }
    __device__ bool has_row(int y) const { return (unsigned)(y - top) < (unsigned)rows; }
};

__device__ Frame frame_of(const Pass &p, bool transposed) {
    const int pixel = p.out_planar ? 1 : p.out_channels;
    const Frame f = {p.out_width, p.out_height, p.left, p.top, p.width, p.height, pixel, pixel * p.out_width};
    return transposed ? Frame{f.height, f.width, f.top, f.left, f.rows, f.columns, f.step_y, f.step_x} : f;
}

// Takes the pixels from (x, y) down. Those outside the content may hold anything.
template <typename Real, int N>
__device__ void finish(const Pass &p, const Frame &frame, int x, int y, Pixel<Real> (&pixels)[N]) {
    round_blends(p, pixels);
    if (!frame.has_column(x) || !frame.has_row(y) || !frame.has_row(y + N - 1)) {
        const Real fill = p.fill;
        EACH(n, N) if (!frame.has_column(x) || !frame.has_row(y + n)) pixels[n] = {{fill, fill, fill}};
    }
    if (p.op_count) {
        Floats floats[N];
        EACH(n, N) floats[n] = cast<float>(pixels[n]);
        apply_ops(p, floats, p.op_count);
        EACH(n, N) pixels[n] = cast<Real>(floats[n]);
    }
    const Range range = p.out_range;
    const bool floors = sizeof(Real) == sizeof(double) && p.floor;
    EACH_CHANNEL {
        const Real scale = either<Real>(p.narrow_scale[c], p.scale[c]);
        const Real offset = either<Real>(p.narrow_offset[c], p.offset[c]);
        EACH(n, N) {
            const Real value = fma(pixels[n].channel[c], scale, offset);
            pixels[n].channel[c] = saturate(floors ? floor(value) : value, range);
        }
    }
    const int first = x * frame.step_x + y * frame.step_y, plane = p.out_planar ? p.out_width * p.out_height : 1;
    store(p.out_type, p.out, first, frame.step_y, plane, p.out_channels, frame.height - y, pixels);
}
