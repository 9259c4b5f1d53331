// A stand-in for libnvcuvid.so.1, which decodes nothing. Whatever the packet, picture N after an IDR picture or a VP9
// keyframe is a fixed pattern, so that an exact clip of that pattern gives what a real decoder would.
//
//   STREAMD_TEST_DRIVER_REFUSE=decode:N       refuses to decode every picture N, and map:N to hand it out
//
// After any refusal, the pictures up to the next intra picture are wrong.
#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string>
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
    int latest = 0; // the number of the last picture
    bool is_spoilt = false, is_mapped = false;
};

constexpr int SPOILT = 77; // is added to the number of a picture that refers to a refused one

bool is_refused(const std::string &step, int number) {
    const char *chosen = getenv("STREAMD_TEST_DRIVER_REFUSE");
    return chosen && chosen == step + ":" + std::to_string(number);
}

// The picture's order count gives its number. x264 counts in twos, and FFmpeg adds 2^16.
int number_of(const Decoder &d, const CUVIDPICPARAMS &picture) {
    switch (d.codec) {
    case cudaVideoCodec_HEVC: return picture.CodecSpecific.hevc.CurrPicOrderCntVal;
    case cudaVideoCodec_H264: return picture.CodecSpecific.h264.CurrFieldOrderCnt[0] % 65536 / 2;
    default: return picture.CodecSpecific.vp9.frameType ? d.latest + 1 : 0;
    }
}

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
    const bool has_codec = caps->eCodecType == cudaVideoCodec_HEVC || caps->eCodecType == cudaVideoCodec_VP9 ||
                           (caps->eCodecType == cudaVideoCodec_H264 && !caps->nBitDepthMinus8);
    caps->bIsSupported = has_codec && caps->eChromaFormat == cudaVideoChromaFormat_420;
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
    driver::count("decoders_made");
    return *handle = d.release(), CUDA_SUCCESS;
}

CUresult cuvidDestroyDecoder(CUvideodecoder handle) {
    driver::count("decoders_destroyed");
    return cuMemFree(std::unique_ptr<Decoder>((Decoder *)handle)->output);
}

// A refused picture leaves its surface as it was. NVDEC is told no profile, but only High 4:4:4 can be lossless.
CUresult cuvidDecodePicture(CUvideodecoder handle, CUVIDPICPARAMS *picture) {
    std::lock_guard<std::mutex> held(driver::lock);
    Decoder &d = *(Decoder *)handle;
    if ((size_t)picture->CurrPicIdx >= d.numbers.size()) driver::violation("a decoder has no such surface");
    driver::count("pictures_decoded");
    d.latest = number_of(d, *picture);
    const bool is_lossless =
        d.codec == cudaVideoCodec_H264 && picture->CodecSpecific.h264.qpprime_y_zero_transform_bypass_flag;
    CUresult error = driver::enter(__func__);
    if (!error && (is_lossless || is_refused("decode", d.latest))) error = CUDA_ERROR_INVALID_VALUE;
    d.is_spoilt = error || (d.is_spoilt && d.latest && !picture->intra_pic_flag);
    if (!error) d.numbers[picture->CurrPicIdx] = d.latest + d.is_spoilt * SPOILT;
    return error;
}

// As on a GPU, the picture is there only once its stream has come this far.
CUresult cuvidMapVideoFrame64(CUvideodecoder handle, int surface, unsigned long long *address, unsigned *pitch,
                              CUVIDPROCPARAMS *options) {
    ENTER();
    Decoder &d = *(Decoder *)handle;
    if (d.is_mapped) driver::violation("a decoder's one output surface was mapped twice");
    if (is_refused("map", d.numbers.at(surface))) return d.is_spoilt = true, CUDA_ERROR_INVALID_VALUE;
    d.is_mapped = true;
    driver::enqueue(options->output_stream, [d, surface] { paint(d, d.numbers.at(surface)); });
    return *address = d.output, *pitch = d.pitch, CUDA_SUCCESS;
}

CUresult cuvidUnmapVideoFrame64(CUvideodecoder handle, unsigned long long) {
    ENTER();
    return ((Decoder *)handle)->is_mapped = false, CUDA_SUCCESS;
}

} // extern "C"
