//go:build !cuda

// The program that has no GPU executor needs none of NVIDIA's headers.
#include "gpu.h"

bool streamd_watch_nvdec(void) { return true; }

int streamd_gpu_open(Gpu **gpu, AVBufferRef *device) {
    av_buffer_unref(&device);
    return AVERROR(ENOSYS);
}

void streamd_gpu_close(Gpu *gpu) {}
void streamd_gpu_serve(Gpu *gpu, AVCodecContext *decoder) {}
int streamd_gpu_await(const AVFrame *frame) { return AVERROR(ENOSYS); }
