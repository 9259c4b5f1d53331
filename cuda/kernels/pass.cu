// A pass of a plan, with one thread for each pixel of the result. A warp covers 32 neighbours in a row,
// so its stores coalesce. There is a kernel for each pair of sample type and result type.
#include <cuda_fp16.h>

#include "../pass.h"

namespace {

struct Pixel {
    float channel[CHANNELS];
};

// Tap is plan.BilinearTap. The products fit 32 bits because no side exceeds 2^14.
struct Tap {
    int first, second;
    float weight;
};

__device__ Tap bilinear_tap(int i, int in, int out, bool flip) {
    const unsigned position = min(max((2 * i + 1) * in - out, 0), 2 * out * (in - 1)), span = 2 * out;
    const int first = position / span, remainder = position % span, second = first + min(remainder, 1);
    const float weight = (float)remainder / (float)span;
    return flip ? Tap{in - 1 - first, in - 1 - second, weight} : Tap{first, second, weight};
}

__device__ float clamp(float value, float low, float high) { return fminf(fmaxf(value, low), high); }

__device__ float load(const uint8_t *at, const Pass &) { return __ldg(at); }
__device__ float load(const uint16_t *at, const Pass &p) { return __ldg(at) >> p.sample_shift & p.sample_mask; }
__device__ float load(const __half *at, const Pass &) { return __half2float(__ldg(at)); }
__device__ float load(const float *at, const Pass &) { return __ldg(at); }

__device__ void store(uint8_t *at, float value) { *at = (uint8_t)clamp(value, 0, 255); }
__device__ void store(__half *at, float value) { *at = __float2half_rn(clamp(value, -65504, 65504)); }
__device__ void store(float *at, float value) { *at = value; }

template <typename T> constexpr bool is_integer = false;
template <> constexpr bool is_integer<uint8_t> = true;
template <> constexpr bool is_integer<uint16_t> = true;

__device__ float to_level(float value) { return rintf(clamp(value, 0, 255)); }

template <typename In> __device__ Pixel read_pixel(const Pass &p, int x, int y) {
    Pixel pixel;
    for (int c = 0; c < CHANNELS; c++) {
        const Component &in = p.in[c];
        pixel.channel[c] = load((const In *)(in.first + (int64_t)(y >> in.shift_y) * in.stride + (x >> in.shift_x) * in.step), p);
    }
    if (!is_integer<In> || !p.convert_color) return pixel;
    const float luma = fmaf(pixel.channel[0], p.luma, p.bias), u = pixel.channel[1] - p.neutral, v = pixel.channel[2] - p.neutral;
    return {{to_level(fmaf(v, p.first_v, luma)), to_level(fmaf(u, p.middle_u, fmaf(v, p.middle_v, luma))),
             to_level(fmaf(u, p.last_u, luma))}};
}

__device__ Pixel mix(Pixel a, const Pixel &b, float weight) {
    for (int c = 0; c < CHANNELS; c++) a.channel[c] = fmaf(b.channel[c] - a.channel[c], weight, a.channel[c]);
    return a;
}

// A tap of weight 0 is not read. That saves three loads in four when nothing is resized.
template <typename In> __device__ Pixel read_row(const Pass &p, const Tap &across, int y) {
    const Pixel left = read_pixel<In>(p, across.first, y);
    return across.weight == 0 ? left : mix(left, read_pixel<In>(p, across.second, y), across.weight);
}

template <typename In> __device__ Pixel resample(const Pass &p, int x, int y) {
    const Tap across = bilinear_tap(p.transpose ? y : x, p.in_width, p.transpose ? p.height : p.width, p.flip_x);
    const Tap down = bilinear_tap(p.transpose ? x : y, p.in_height, p.transpose ? p.width : p.height, p.flip_y);
    Pixel pixel = read_row<In>(p, across, down.first);
    if (down.weight != 0) pixel = mix(pixel, read_row<In>(p, across, down.second), down.weight);
    if (is_integer<In>)
        for (int c = 0; c < CHANNELS; c++) pixel.channel[c] = rintf(pixel.channel[c]);
    return pixel;
}

template <typename In, typename Out> __device__ void run(const Pass &p) {
    const int x = blockIdx.x * BLOCK_WIDTH + threadIdx.x, y = blockIdx.y * BLOCK_HEIGHT + threadIdx.y;
    if (x >= p.out_width || y >= p.out_height) return;
    Pixel pixel = {{p.fill, p.fill, p.fill}};
    if (x >= p.left && x < p.left + p.width && y >= p.top && y < p.top + p.height) pixel = resample<In>(p, x - p.left, y - p.top);

    // A tensor has at most 2^30 values. Reading the pass comes first, since a store might change it.
    const int at = y * p.out_width + x, channel_step = p.out_planar ? p.out_width * p.out_height : 1;
    Out *out = (Out *)p.out + (p.out_planar ? at : CHANNELS * at);
    for (int c = 0; c < CHANNELS; c++) pixel.channel[c] = fmaf(pixel.channel[c], p.scale[c], p.offset[c]);
    for (int c = 0; c < CHANNELS; c++) store(out + c * channel_step, pixel.channel[c]);
}

} // namespace

#define KERNEL(name, In, Out) \
    extern "C" __global__ void __launch_bounds__(BLOCK_WIDTH *BLOCK_HEIGHT) name(const Pass *__restrict__ pass) { run<In, Out>(*pass); }

#define KERNELS(from, In)                         \
    KERNEL(pass_##from##_to_uint8, In, uint8_t)   \
    KERNEL(pass_##from##_to_float16, In, __half) \
    KERNEL(pass_##from##_to_float32, In, float)

KERNELS(uint8, uint8_t)
KERNELS(uint16, uint16_t)
KERNELS(float16, __half)
KERNELS(float32, float)
