// What FFmpeg says only in its log.
#include <libavcodec/avcodec.h>

// Loss is a gap in the counters of an MPEG-TS stream, just before a byte.
typedef struct {
    int stream;
    int64_t position;
} Loss;

// Heard is what one thread was told during one call.
typedef struct {
    int listening;
    int cut_short;          // a Matroska file or an HTTP answer ended too soon
    int unsized_end;        // an HTTP answer of no stated length ended, which FFmpeg takes for an error
    int segment_lost;       // a playlist went on without one
    int playlist_lost;      // it could not be loaded again
    int demuxer_error;
    int packets_lost;       // FFmpeg's RTP reader met a gap
    int restarted;          // a playlist has begun again, and FFmpeg would wait until it is back where it was
    unsigned width, height; // of a picture that was refused
    int losses;
    Loss loss[32];
    char bad_option[64];
    char first_error[256];
    char lines[2048];
} Heard;

// Signs counts what a decoder has met, on any of its threads, and passed over with no error.
typedef struct {
    int spoiled; // a picture was left half decoded
    int skipped; // H.264's frame numbers have a gap
    int refused; // NVDEC will not take the video
} Signs;

void streamd_capture_ffmpeg_log(void);
Heard *streamd_start_listening(void);
int streamd_heard_restart(void);
// The signs are the decoder's opaque, for the caller to free.
void streamd_watch(AVCodecContext *decoder);
Signs streamd_take_signs(AVCodecContext *decoder);
