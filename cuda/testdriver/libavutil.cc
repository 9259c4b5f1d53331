// What FFmpeg needs beyond streamd's own calls. It refuses a driver that lacks any symbol on its list.
// cuda.h is left out, since it would rename some of them.
#include <cstdio>
#include <cstdlib>

extern "C" {

int cuDevicePrimaryCtxRelease_v2(int device);
int cuDevicePrimaryCtxSetFlags_v2(int device, unsigned flags);
int cuDevicePrimaryCtxRelease(int device) { return cuDevicePrimaryCtxRelease_v2(device); }
int cuDevicePrimaryCtxSetFlags(int device, unsigned flags) { return cuDevicePrimaryCtxSetFlags_v2(device, flags); }

#define ABSENT(call) \
    int call() { fputs("test driver: " #call " is not modelled\n", stderr), _Exit(70); }

// clang-format off
ABSENT(cuDriverGetVersion) ABSENT(cuDeviceComputeCapability) ABSENT(cuDevicePrimaryCtxReset)
ABSENT(cuCtxCreate_v2) ABSENT(cuCtxDestroy_v2) ABSENT(cuCtxGetDevice) ABSENT(cuCtxSetLimit)
ABSENT(cuMemAllocPitch_v2) ABSENT(cuMemAllocManaged)
ABSENT(cuMemcpy) ABSENT(cuMemcpy2D_v2)
ABSENT(cuStreamAddCallback)
ABSENT(cuLinkCreate) ABSENT(cuLinkAddData) ABSENT(cuLinkComplete) ABSENT(cuLinkDestroy) ABSENT(cuModuleGetGlobal)
ABSENT(cuTexObjectCreate) ABSENT(cuTexObjectDestroy) ABSENT(cuArrayCreate_v2) ABSENT(cuArray3DCreate_v2) ABSENT(cuArrayDestroy)
ABSENT(cuGLGetDevices_v2) ABSENT(cuGraphicsGLRegisterImage) ABSENT(cuGraphicsUnregisterResource)
ABSENT(cuGraphicsMapResources) ABSENT(cuGraphicsUnmapResources)
ABSENT(cuGraphicsSubResourceGetMappedArray) ABSENT(cuGraphicsResourceGetMappedPointer_v2)
ABSENT(cuvidGetDecodeStatus) ABSENT(cuvidReconfigureDecoder)
ABSENT(cuvidCtxLockCreate) ABSENT(cuvidCtxLockDestroy) ABSENT(cuvidCtxLock) ABSENT(cuvidCtxUnlock)
ABSENT(cuvidCreateVideoSource) ABSENT(cuvidCreateVideoSourceW) ABSENT(cuvidDestroyVideoSource)
ABSENT(cuvidSetVideoSourceState) ABSENT(cuvidGetVideoSourceState) ABSENT(cuvidGetSourceVideoFormat) ABSENT(cuvidGetSourceAudioFormat)
ABSENT(cuvidCreateVideoParser) ABSENT(cuvidParseVideoData) ABSENT(cuvidDestroyVideoParser)
// clang-format on
}
