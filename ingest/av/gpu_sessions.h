// A session is one of NVDEC's own decoders, which takes as long to make as dozens of pictures take to decode.
#include <ffnvcodec/dynlink_loader.h>
#include <pthread.h>

#include "log.h"

enum { kept_formats = 4 };

typedef struct Session Session;

// SessionPool has the sessions that FFmpeg is done with. All of them write on one stream.
typedef struct {
    pthread_mutex_t mutex; // with the option threads, FFmpeg calls from several
    Session *idle[kept_formats]; // the latest used is first
    CudaFunctions *cuda;
    CUstream stream;
} SessionPool;

// streamd_use_sessions says where the session that this thread makes next comes from, and who hears of its refusals.
void streamd_use_sessions(SessionPool *pool, Signs *signs);
// The thread must have the context.
void streamd_free_sessions(SessionPool *pool);

typedef void *LookUp(void *library, const char *name);

// streamd_redirect_lookups makes libavcodec call a function in place of dlsym, and reports whether it could.
bool streamd_redirect_lookups(LookUp *look_up);
