// What FFmpeg's NVDEC decoders would make anew at each flush and for each clip, kept for the next.
#include <libavcodec/avcodec.h>
#include <stdbool.h>

typedef struct Gpu Gpu;

// streamd_watch_nvdec must come first. It is false if libavcodec would call NVDEC unseen.
bool streamd_watch_nvdec(void);
// streamd_gpu_open takes over a CUDA device, and gives it a stream of its own.
int streamd_gpu_open(Gpu **gpu, AVBufferRef *device);
// No decoder may still use it. Its frames stay valid.
void streamd_gpu_close(Gpu *gpu);
// streamd_gpu_serve makes a decoder that is not open yet use NVDEC or nothing.
void streamd_gpu_serve(Gpu *gpu, AVCodecContext *decoder);
// streamd_gpu_await returns once a frame's pixels are in place.
int streamd_gpu_await(const AVFrame *frame);

// These become NV12 and P010. FFmpeg's copy of a picture of odd size loses its last chroma row.
static inline bool streamd_serves_pixels(const AVCodecContext *decoder) {
    const enum AVPixelFormat pixels = decoder->sw_pix_fmt;
    return (pixels == AV_PIX_FMT_YUV420P || pixels == AV_PIX_FMT_YUVJ420P || pixels == AV_PIX_FMT_YUV420P10) &&
           decoder->width % 2 == 0 && decoder->height % 2 == 0;
}

// NVDEC is not told the profile, so it would fail only picture by picture. Its capabilities settle the depth.
static inline bool streamd_serves_profile(const AVCodecContext *decoder) {
    if (decoder->codec_id != AV_CODEC_ID_H264 || decoder->profile == AV_PROFILE_UNKNOWN) return true;
    const int profile = decoder->profile & ~(AV_PROFILE_H264_CONSTRAINED | AV_PROFILE_H264_INTRA);
    return profile == AV_PROFILE_H264_BASELINE || profile == AV_PROFILE_H264_MAIN || profile == AV_PROFILE_H264_HIGH ||
           profile == AV_PROFILE_H264_HIGH_10;
}
