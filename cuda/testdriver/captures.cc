// The capture of graphs, as far as other calls can end one. No graph is made.
#include <map>
#include <set>
#include <string>
#include <thread>
#include <utility>

#include "driver.h"

namespace {

struct Capture {
    CUstreamCaptureMode mode;
    std::thread::id thread;
    bool invalidated;
};
std::map<CUstream, Capture> captures;
thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

const std::set<std::string> WAIT_FOR_ALL = {"cuCtxSynchronize", "cuCtxRecordEvent"};
const std::set<std::string> UNSAFE = {"cuMemAlloc_v2",       "cuMemFree_v2",  "cuIpcOpenMemHandle_v2", "cuIpcCloseMemHandle",
                                      "cuStreamSynchronize", "cuStreamQuery", "cuEventSynchronize",    "cuEventQuery"};

bool forbids_unsafe_calls(const Capture &capture) {
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture.mode == CU_STREAM_CAPTURE_MODE_RELAXED) return false;
    return capture.thread == std::this_thread::get_id() ||
           (thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

} // namespace

CUresult driver::conflict_with_captures(const char *call) {
    CUresult result = CUDA_SUCCESS;
    for (auto &[stream, capture] : captures)
        if (WAIT_FOR_ALL.count(call) || (UNSAFE.count(call) && forbids_unsafe_calls(capture)))
            capture.invalidated = true, result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    return result;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) { return std::swap(*mode, thread_mode), CUDA_SUCCESS; }

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    ENTER();
    if (!stream || stream == CU_STREAM_LEGACY) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    return captures.insert({stream, {mode, std::this_thread::get_id(), false}}).second ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_STATE;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    ENTER();
    *graph = nullptr;
    auto ended = captures.extract(stream);
    return !ended ? CUDA_ERROR_ILLEGAL_STATE : ended.mapped().invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    ENTER();
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    for (auto &[other, capture] : captures) {
        if (other == stream) *status = capture.invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
        if ((!stream || stream == CU_STREAM_LEGACY) && driver::is_blocking(other)) return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    return CUDA_SUCCESS;
}
