//go:build cuda

// Stands between FFmpeg and NVDEC, to keep the sessions that FFmpeg destroys and to hear which pictures are refused.
//
// A session has only surfaces: parameter sets and references are named anew with each picture, by FFmpeg's own decoder.
// That one is still flushed or made anew, so a clip owes nothing to the one before.
#define _GNU_SOURCE
#include "gpu_sessions.h"

#include <stdlib.h>
#include <string.h>

#include "gpu.h"

struct Session {
    CUvideodecoder decoder;
    CUVIDDECODECREATEINFO format;
    SessionPool *pool;
    Signs *signs;
    bool has_failed;
};

static CuvidFunctions *cuvid; // never freed, so that the library outlasts FFmpeg's use of it
static LookUp *real_dlsym; // if libavcodec is linked into the program, our own entry is the one that is replaced
static bool is_bypassed;
static _Thread_local SessionPool *next_pool;
static _Thread_local Signs *next_signs;

// A session may have more surfaces than are wanted, and must be the same in all else.
static bool suits(CUVIDDECODECREATEINFO kept, const CUVIDDECODECREATEINFO *wanted) {
    if (kept.ulNumDecodeSurfaces > wanted->ulNumDecodeSurfaces) kept.ulNumDecodeSurfaces = wanted->ulNumDecodeSurfaces;
    return !memcmp(&kept, wanted, sizeof kept);
}

static Session *take_idle(SessionPool *pool, const CUVIDDECODECREATEINFO *format) {
    Session *found = NULL;
    pthread_mutex_lock(&pool->mutex);
    for (int i = 0; i < kept_formats && pool->idle[i] && !found; i++) {
        if (!suits(pool->idle[i]->format, format)) continue;
        found = pool->idle[i];
        memmove(&pool->idle[i], &pool->idle[i + 1], (kept_formats - 1 - i) * sizeof found);
        pool->idle[kept_formats - 1] = NULL;
    }
    pthread_mutex_unlock(&pool->mutex);
    return found;
}

// put_idle returns the session that there is no more room for, if any.
static Session *put_idle(SessionPool *pool, Session *session) {
    pthread_mutex_lock(&pool->mutex);
    Session *oldest = pool->idle[kept_formats - 1];
    memmove(&pool->idle[1], &pool->idle[0], (kept_formats - 1) * sizeof session);
    pool->idle[0] = session;
    pthread_mutex_unlock(&pool->mutex);
    return oldest;
}

static CUresult destroy(Session *session) {
    if (!session) return CUDA_SUCCESS;
    session->pool->cuda->cuStreamSynchronize(session->pool->stream); // its last picture may not have been copied yet
    const CUresult result = cuvid->cuvidDestroyDecoder(session->decoder);
    free(session);
    return result;
}

static CUresult acquire(CUvideodecoder *handle, CUVIDDECODECREATEINFO *format) {
    SessionPool *pool = next_pool;
    next_pool = NULL;
    if (!pool) return CUDA_ERROR_UNKNOWN;
    Session *session = take_idle(pool, format);
    if (!session) {
        Session made = {.format = *format, .pool = pool};
        const CUresult result = cuvid->cuvidCreateDecoder(&made.decoder, format);
        if (result != CUDA_SUCCESS) return result;
        session = malloc(sizeof made);
        if (!session) abort();
        *session = made;
    }
    session->signs = next_signs;
    *handle = session;
    return CUDA_SUCCESS;
}

static CUresult release(CUvideodecoder handle) {
    Session *session = handle;
    return destroy(session->has_failed ? session : put_idle(session->pool, session));
}

// is_refusal tells a fault of the picture from one of the session, which is then not kept.
static bool is_refusal(Session *session, CUresult result, bool *sign) {
    enum { invalid_value = 1 }; // CUDA_ERROR_INVALID_VALUE, which FFmpeg's headers leave out
    const bool is_refused = (int)result == invalid_value;
    if (result == CUDA_SUCCESS) return false;
    session->has_failed |= !is_refused;
    __atomic_store_n(is_refused ? sign : &session->signs->failed, true, __ATOMIC_RELAXED);
    return is_refused;
}

// FFmpeg is not told of a refusal, at which it would lose the sound frame that was next to come out.
static CUresult decode(CUvideodecoder handle, CUVIDPICPARAMS *picture) {
    Session *session = handle;
    const CUresult result = cuvid->cuvidDecodePicture(session->decoder, picture);
    return is_refusal(session, result, &session->signs->undecoded) ? CUDA_SUCCESS : result;
}

static CUresult map(CUvideodecoder handle, int surface, CUdeviceptr *address, unsigned *pitch, CUVIDPROCPARAMS *how) {
    Session *session = handle;
    const CUresult result = cuvid->cuvidMapVideoFrame(session->decoder, surface, address, pitch, how);
    is_refusal(session, result, &session->signs->withheld);
    return result;
}

static CUresult unmap(CUvideodecoder handle, CUdeviceptr address) {
    Session *session = handle;
    const CUresult result = cuvid->cuvidUnmapVideoFrame(session->decoder, address);
    session->has_failed |= result != CUDA_SUCCESS;
    return result;
}

// These are all of FFmpeg's calls that take a session.
static void *look_up(void *library, const char *name) {
    if (!strcmp(name, "cuvidCreateDecoder")) return acquire;
    if (!strcmp(name, "cuvidDestroyDecoder")) return release;
    if (!strcmp(name, "cuvidDecodePicture")) return decode;
    if (!strcmp(name, "cuvidMapVideoFrame64")) return map;
    if (!strcmp(name, "cuvidUnmapVideoFrame64")) return unmap;
    return real_dlsym(library, name);
}

// If the library is missing, FFmpeg will say so.
static void install(void) {
    if (cuvid_load_functions(&cuvid, NULL)) return;
    real_dlsym = dlsym(RTLD_NEXT, "dlsym");
    is_bypassed = !real_dlsym || !streamd_redirect_lookups(look_up);
}

bool streamd_watch_nvdec(void) {
    static pthread_once_t installed = PTHREAD_ONCE_INIT;
    pthread_once(&installed, install);
    return !is_bypassed;
}

void streamd_use_sessions(SessionPool *pool, Signs *signs) {
    next_pool = pool;
    next_signs = signs;
}

void streamd_free_sessions(SessionPool *pool) {
    for (int i = 0; i < kept_formats; i++) destroy(pool->idle[i]);
}
