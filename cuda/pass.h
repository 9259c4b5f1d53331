// One pass as the kernels read it. Go fills it in and uploads it with the frame.
#ifndef STREAMD_CUDA_PASS_H
#define STREAMD_CUDA_PASS_H

#include <stdint.h>

enum { CHANNELS = 3, BLOCK_WIDTH = 64, BLOCK_HEIGHT = 4 };

typedef struct {
    uint64_t first; // the device address of its first sample
    int32_t stride, step, shift_x, shift_y;
} Component;

typedef struct {
    Component in[CHANNELS];
    int32_t in_width, in_height; // as stored
    int32_t flip_x, flip_y, transpose;
    int32_t sample_shift, sample_mask;

    int32_t convert_color;
    float luma, bias, neutral, first_v, middle_u, middle_v, last_u;

    int32_t left, top, width, height; // the content
    float fill, scale[CHANNELS], offset[CHANNELS];

    int32_t out_width, out_height, out_planar;
    uint64_t out;
} Pass;

#endif
