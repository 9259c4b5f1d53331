// A stand-in for libnvcuvid.so.1, which decodes nothing. Whatever the packet, picture N of an H.264 or H.265
// sequence is a fixed pattern, so that a lossless clip of that pattern gives what a real decoder would.
#include <algorithm>
#include <memory>
#include <vector>

#include "driver.h"
// It needs cuda.h before it.
#include <ffnvcodec/dynlink_cuviddec.h>

namespace {

struct Decoder {
    unsigned width, height, sample_bytes, pitch;
    cudaVideoCodec codec;
    std::vector<int> numbers; // of the picture on each surface
    CUdeviceptr output;
};

// cuda/bundle/clips.sh has the same formulas, for FFmpeg.
void paint(const Decoder &d, int n) {
    for (unsigned row = 0; row < d.height * 3 / 2; row++)
        for (unsigned i = 0; i < d.width; i++) {
            const unsigned y = row - d.height, x = i / 2;
            const unsigned value = row < d.height ? 16 + (3 * i + 5 * row + 7 * n) % 200
                                   : i % 2        ? 60 + (11 * y + n) % 120
                                                  : 40 + (7 * x + n) % 150;
            uint8_t *line = (uint8_t *)d.output + row * d.pitch;
            if (d.sample_bytes == 1) line[i] = value;
            else ((uint16_t *)line)[i] = 3 * value << 6;
        }
}

} // namespace

extern "C" {

CUresult cuvidGetDecoderCaps(CUVIDDECODECAPS *caps) {
    ENTER();
    caps->bIsSupported =
        (caps->eCodecType == cudaVideoCodec_H264 && !caps->nBitDepthMinus8) || caps->eCodecType == cudaVideoCodec_HEVC;
    caps->nOutputFormatMask = 1 << cudaVideoSurfaceFormat_NV12 | 1 << cudaVideoSurfaceFormat_P016;
    caps->nMinWidth = 48, caps->nMinHeight = 16, caps->nMaxWidth = caps->nMaxHeight = 4096, caps->nMaxMBCount = 65536;
    return CUDA_SUCCESS;
}

CUresult cuvidCreateDecoder(CUvideodecoder *handle, CUVIDDECODECREATEINFO *info) {
    {
        ENTER();
        if (info->ulNumDecodeSurfaces > 32) return CUDA_ERROR_INVALID_VALUE;
    }
    const unsigned width = info->ulTargetWidth, height = info->ulTargetHeight, size = info->bitDepthMinus8 ? 2 : 1;
    auto d = std::make_unique<Decoder>(Decoder{width, height, size, (width * size + 511) / 512 * 512, info->CodecType,
                                               std::vector<int>(info->ulNumDecodeSurfaces), 0});
    if (CUresult error = cuMemAlloc(&d->output, d->pitch * height * 3 / 2)) return error;
    return *handle = d.release(), CUDA_SUCCESS;
}

CUresult cuvidDestroyDecoder(CUvideodecoder handle) { return cuMemFree(std::unique_ptr<Decoder>((Decoder *)handle)->output); }

// The picture's order count gives its number. x264 counts in twos, and FFmpeg adds 2^16.
CUresult cuvidDecodePicture(CUvideodecoder handle, CUVIDPICPARAMS *picture) {
    ENTER();
    Decoder &d = *(Decoder *)handle;
    const auto &codec = picture->CodecSpecific;
    d.numbers.at(picture->CurrPicIdx) =
        d.codec == cudaVideoCodec_HEVC ? codec.hevc.CurrPicOrderCntVal : codec.h264.CurrFieldOrderCnt[0] % 65536 / 2;
    return CUDA_SUCCESS;
}

// As on a GPU, the picture is there only once its stream has come this far.
CUresult cuvidMapVideoFrame64(CUvideodecoder handle, int surface, unsigned long long *address, unsigned *pitch,
                              CUVIDPROCPARAMS *options) {
    ENTER();
    const Decoder &d = *(Decoder *)handle;
    driver::enqueue(options->output_stream, [d, surface] { paint(d, d.numbers.at(surface)); });
    return *address = d.output, *pitch = d.pitch, CUDA_SUCCESS;
}

CUresult cuvidUnmapVideoFrame64(CUvideodecoder, unsigned long long) {
    ENTER();
    return CUDA_SUCCESS;
}

} // extern "C"
