//go:build cuda

// Gives the decoders that follow one another a stream and pools of frames that outlast them, since the NULL stream and
// the freeing of device memory both hold up every other user of the GPU.
#include "gpu.h"

#include "gpu_sessions.h"
// It needs CUDA's types before it.
#include <libavutil/hwcontext_cuda.h>
#include <libavutil/imgutils.h>
#include <string.h>

// FFmpeg counts only the surfaces that the headers ask for, and many cameras understate how far they reorder.
// Steps let videos that differ a little share a session.
enum { extra_surfaces = 8, surface_step = 8, most_surfaces = 32 };

struct Gpu {
    AVBufferRef *device;
    AVBufferRef *frames[kept_formats]; // the latest used is first
    SessionPool sessions;
};

// StreamOwner lives as long as the device, and so as long as any frame.
typedef struct {
    CudaFunctions *cuda;
    AVBufferRef *context_holder;
} StreamOwner;

static AVCUDADeviceContext *cuda_device(const AVBufferRef *device) {
    return ((AVHWDeviceContext *)device->data)->hwctx;
}

static void free_stream(AVHWDeviceContext *device) {
    StreamOwner *owner = device->user_opaque;
    AVCUDADeviceContext *handles = device->hwctx;
    CUcontext popped;
    if (handles->stream && owner->cuda->cuCtxPushCurrent(handles->cuda_ctx) == CUDA_SUCCESS) {
        owner->cuda->cuStreamDestroy(handles->stream);
        owner->cuda->cuCtxPopCurrent(&popped);
    }
    cuda_free_functions(&owner->cuda);
    av_buffer_unref(&owner->context_holder);
    av_free(owner);
}

static int make_stream(CudaFunctions *cuda, AVCUDADeviceContext *handles) {
    CUcontext popped;
    if (cuda->cuCtxPushCurrent(handles->cuda_ctx) != CUDA_SUCCESS) return AVERROR_EXTERNAL;
    const CUresult result = cuda->cuStreamCreate(&handles->stream, CU_STREAM_NON_BLOCKING);
    cuda->cuCtxPopCurrent(&popped);
    return result == CUDA_SUCCESS ? 0 : AVERROR_EXTERNAL;
}

// The stream belongs to a second device in the same context, since the first lets go of that before it calls free.
int streamd_gpu_open(Gpu **opened, AVBufferRef *context_holder) {
    Gpu *gpu = av_mallocz(sizeof *gpu);
    StreamOwner *owner = av_mallocz(sizeof *owner);
    AVBufferRef *device = av_hwdevice_ctx_alloc(AV_HWDEVICE_TYPE_CUDA);
    if (!gpu || !owner || !device) abort();
    owner->context_holder = context_holder;
    ((AVHWDeviceContext *)device->data)->user_opaque = owner;
    ((AVHWDeviceContext *)device->data)->free = free_stream;
    cuda_device(device)->cuda_ctx = cuda_device(context_holder)->cuda_ctx;

    int result = cuda_load_functions(&owner->cuda, NULL) ? AVERROR_EXTERNAL : 0;
    if (result == 0) result = make_stream(owner->cuda, cuda_device(device));
    if (result == 0) result = av_hwdevice_ctx_init(device);
    if (result < 0) {
        av_buffer_unref(&device);
        av_free(gpu);
        return result;
    }
    gpu->device = device;
    gpu->sessions = (SessionPool){.mutex = PTHREAD_MUTEX_INITIALIZER, .cuda = owner->cuda};
    gpu->sessions.stream = cuda_device(device)->stream;
    *opened = gpu;
    return 0;
}

void streamd_gpu_close(Gpu *gpu) {
    CUcontext popped;
    if (gpu->sessions.cuda->cuCtxPushCurrent(cuda_device(gpu->device)->cuda_ctx) == CUDA_SUCCESS) {
        streamd_free_sessions(&gpu->sessions);
        gpu->sessions.cuda->cuCtxPopCurrent(&popped);
    }
    for (int i = 0; i < kept_formats; i++) av_buffer_unref(&gpu->frames[i]);
    av_buffer_unref(&gpu->device);
    av_free(gpu);
}

int streamd_gpu_await(const AVFrame *frame) {
    const AVHWDeviceContext *device = ((AVHWFramesContext *)frame->hw_frames_ctx->data)->device_ctx;
    const AVCUDADeviceContext *handles = device->hwctx;
    CudaFunctions *cuda = ((StreamOwner *)device->user_opaque)->cuda;
    CUcontext popped;
    if (cuda->cuCtxPushCurrent(handles->cuda_ctx) != CUDA_SUCCESS) return AVERROR_EXTERNAL;
    const CUresult result = cuda->cuStreamSynchronize(handles->stream);
    cuda->cuCtxPopCurrent(&popped);
    return result == CUDA_SUCCESS ? 0 : AVERROR_EXTERNAL;
}

static AVHWFramesContext *frames_of(const AVBufferRef *frames) { return (AVHWFramesContext *)frames->data; }

static bool are_alike(const AVHWFramesContext *a, const AVHWFramesContext *b) {
    return a->width == b->width && a->height == b->height && a->sw_format == b->sw_format;
}

// choose_frames gives a decoder the pool that is kept for its format, or a new one in place of the oldest.
static bool choose_frames(Gpu *gpu, AVCodecContext *decoder) {
    AVBufferRef *frames = NULL;
    if (avcodec_get_hw_frames_parameters(decoder, gpu->device, AV_PIX_FMT_CUDA, &frames) < 0) return false;
    const int surfaces = FFMIN(FFALIGN(frames_of(frames)->initial_pool_size, surface_step), most_surfaces);
    frames_of(frames)->initial_pool_size = 0; // or so many frames would be allocated at once
    if (av_hwframe_ctx_init(frames) < 0) {
        av_buffer_unref(&frames);
        return false;
    }
    int i = 0;
    while (i < kept_formats - 1 && gpu->frames[i] && !are_alike(frames_of(gpu->frames[i]), frames_of(frames))) i++;
    if (gpu->frames[i] && are_alike(frames_of(gpu->frames[i]), frames_of(frames)))
        FFSWAP(AVBufferRef *, frames, gpu->frames[i]);
    av_buffer_unref(&gpu->frames[i]);
    memmove(&gpu->frames[1], &gpu->frames[0], i * sizeof frames);
    gpu->frames[0] = frames;
    frames_of(frames)->initial_pool_size = surfaces; // which is where FFmpeg reads their number
    decoder->hw_frames_ctx = av_buffer_ref(frames);
    return decoder->hw_frames_ctx;
}

// A picture is on a surface until it comes out, and only then is it copied to a frame of the pool.
static int get_placeholder(AVCodecContext *decoder, AVFrame *frame, int flags) {
    if (!decoder->hw_frames_ctx) return AVERROR(EINVAL);
    frame->hw_frames_ctx = av_buffer_ref(decoder->hw_frames_ctx);
    frame->buf[0] = av_buffer_alloc(1);
    if (!frame->hw_frames_ctx || !frame->buf[0]) return AVERROR(ENOMEM);
    frame->width = decoder->coded_width;
    frame->height = decoder->coded_height;
    return av_image_fill_linesizes(frame->linesize, frames_of(frame->hw_frames_ctx)->sw_format, frame->width);
}

// If NVDEC fails to start, FFmpeg asks again and offers only software. That would have one thread, and no AV1.
// astiav's callback would not do: it does not know the copies of the context that the option threads makes.
static enum AVPixelFormat cuda_or_nothing(AVCodecContext *decoder, const enum AVPixelFormat *offered) {
    Signs *signs = decoder->opaque;
    Gpu *gpu = signs->gpu;
    while (*offered != AV_PIX_FMT_NONE && *offered != AV_PIX_FMT_CUDA) offered++;
    const bool is_served = streamd_serves_pixels(decoder) && streamd_serves_profile(decoder);
    if (*offered == AV_PIX_FMT_CUDA && is_served && choose_frames(gpu, decoder)) {
        decoder->hwaccel_flags &= ~AV_HWACCEL_FLAG_UNSAFE_OUTPUT; // such frames would hold a session past its pool
        streamd_use_sessions(&gpu->sessions, signs);
        return AV_PIX_FMT_CUDA;
    }
    signs->refused = true;
    return AV_PIX_FMT_NONE;
}

void streamd_gpu_serve(Gpu *gpu, AVCodecContext *decoder) {
    ((Signs *)decoder->opaque)->gpu = gpu;
    decoder->hw_device_ctx = av_buffer_ref(gpu->device);
    decoder->extra_hw_frames = extra_surfaces;
    decoder->get_format = cuda_or_nothing;
    decoder->get_buffer2 = get_placeholder;
}
