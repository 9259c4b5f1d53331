// What FFmpeg says only in its log.
#include <libavcodec/avcodec.h>
#include <stdbool.h>

#include "log_phrases.h"

typedef struct {
    int stream;
    int64_t position;
} CounterGap;

// Logged is what one thread logged during one call. log.go says what the flags mean.
typedef struct {
    bool capturing, cut_short, unsized_end, segment_lost, playlist_lost, demuxer_error, packets_lost, restarted;
    bool redirected, segment_failed, renumbered, gpu_error, set_up, wide_tables;
    bool no_index, unknown_host, login_refused, not_allowed, format_refused, no_filter;
    int interleaved, rtp_gap_count, rtp_old;
    unsigned width, height; // of a picture that was refused
    int gap_count;
    CounterGap gaps[32];
    int64_t rtp_gaps[128]; // the last is the latest, if there are more
    char bad_option[64];
    char first_error[256];
    char location[4096];
    char lines[2048];
} Logged;

// Signs are what a decoder has met, on any of its threads, and passed over with no error.
typedef struct {
    bool concealed, undecoded, withheld, no_surface, failed;
    bool refused; // NVDEC will not take the video
    struct Gpu *gpu;
} Signs;

void streamd_install_log(void);
Logged *streamd_start_capture(void);
bool streamd_must_stop(void);
// The signs are the decoder's opaque, for the caller to free.
void streamd_watch(AVCodecContext *decoder);
Signs streamd_take_signs(AVCodecContext *decoder);
