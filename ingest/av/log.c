// Takes FFmpeg's log, which has causes and damage that its error codes leave out.
// astiav's own callback leaks every message.
#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "_cgo_export.h"

static _Thread_local Logged logged;

Logged *streamd_start_capture(void) {
    memset(&logged, 0, offsetof(Logged, gaps));
    logged.bad_option[0] = logged.first_error[0] = logged.lines[0] = 0;
    logged.capturing = true;
    return &logged;
}

// FFmpeg asks before each read and each write, so it sends and reads nothing more after one of these.
bool streamd_must_stop(void) { return logged.capturing && (logged.restarted || logged.redirected); }

// No decoder calls this. It tells ours, and their threads' copies, from others that use opaque.
static int mark(AVCodecContext *decoder, AVPacket *packet, int flags) { return AVERROR_BUG; }

void streamd_watch(AVCodecContext *decoder) {
    decoder->opaque = av_mallocz(sizeof(Signs));
    decoder->get_encode_buffer = mark;
}

static void set(bool *sign) { __atomic_store_n(sign, true, __ATOMIC_RELAXED); }
static bool take(bool *sign) { return __atomic_exchange_n(sign, false, __ATOMIC_RELAXED); }

Signs streamd_take_signs(AVCodecContext *decoder) {
    Signs *signs = decoder->opaque;
    return (Signs){take(&signs->concealed), take(&signs->frame_gap)};
}

static bool starts(const char *format, const char *words) { return av_strstart(format, words, NULL); }

static void note_signs(AVCodecContext *decoder, const char *format, va_list arguments) {
    if (!decoder || decoder->av_class != avcodec_get_class() || decoder->get_encode_buffer != mark) return;
    enum { first_without_picture = 32 };
    Signs *signs = decoder->opaque;
    if (starts(format, "Frame num gap")) set(&signs->frame_gap);
    // The frame's own flags come late, behind the B-frames that refer to it, and with threads not always.
    if (starts(format, "concealing %d DC")) set(&signs->concealed);
    if (decoder->codec_id == AV_CODEC_ID_MJPEG) {
        if (starts(format, "overread") || starts(format, "error y=")) set(&signs->concealed);
    } else if (starts(format, "Skipping invalid undecodable NALU: %d")) {
        if (va_arg(arguments, int) < first_without_picture) set(&signs->concealed);
    }
}

// FFmpeg flags only a frame that was under way, and so misses the loss of whole ones.
static void note_gap(AVFormatContext *demuxer, const char *format, va_list arguments) {
    enum { longest_packet = 204 };
    if (!demuxer || demuxer->av_class != avformat_get_class() || !demuxer->pb) return;
    if (starts(format, "Continuity check failed for pid %d") && logged.gap_count < FF_ARRAY_ELEMS(logged.gaps))
        logged.gaps[logged.gap_count++] = (CounterGap){va_arg(arguments, int), avio_tell(demuxer->pb) - longest_packet};
}

// FFmpeg logs an RTSP redirect just before it follows it with the login, and has no option against that.
static void note_redirect(const char *format, va_list arguments) {
    if (!starts(format, "Status %d: Redirecting to %s")) return;
    va_arg(arguments, int);
    av_strlcpy(logged.location, va_arg(arguments, const char *), sizeof logged.location);
    logged.redirected = true;
}

static void note(const AVClass **object, int level, const char *format, va_list arguments) {
    logged.demuxer_error |= object && *object == avformat_get_class() && level <= AV_LOG_ERROR;
    logged.segment_lost |= strstr(format, "failed too many times, skipping") ||
                           strstr(format, "segments ahead, expired");
    logged.segment_failed |= starts(format, "Failed to open fragment of playlist");
    logged.cut_short |= starts(format, "File ended prematurely");
    // This can strike within a segment, and the demuxer then hands out the part of a frame that it has.
    logged.playlist_lost |= starts(format, "Failed to reload playlist");
    logged.restarted |= starts(format, "Media sequence changed unexpectedly");
    logged.packets_lost |= starts(format, "RTP: missed");
    if (starts(format, "Stream ends prematurely at %" PRIu64 ", should be %" PRIu64)) {
        va_arg(arguments, uint64_t);
        *(va_arg(arguments, uint64_t) == UINT64_MAX ? &logged.unsized_end : &logged.cut_short) = true;
    } else if (starts(format, "Error setting option %s")) {
        av_strlcpy(logged.bad_option, va_arg(arguments, const char *), sizeof logged.bad_option);
    } else if (starts(format, "Picture size %ux%u")) {
        logged.width = va_arg(arguments, unsigned);
        logged.height = va_arg(arguments, unsigned);
    } else if (level <= AV_LOG_ERROR && !strchr(logged.first_error, '\n')) { // a line may come in pieces
        const size_t used = strlen(logged.first_error);
        vsnprintf(logged.first_error + used, sizeof logged.first_error - used, format, arguments);
    }
}

static void forward(void *object, int level, const char *format, va_list arguments) {
    va_list copy;
    va_copy(copy, arguments);
    note_signs(object, format, copy); // one of these at most reads the arguments
    note_gap(object, format, copy);
    note_redirect(format, copy);
    va_end(copy);
    level &= 0xff;
    if (level > AV_LOG_WARNING) return;
    va_copy(copy, arguments);
    note(object, level, format, copy);
    va_end(copy);

    char line[1024];
    int print_prefix = 1;
    // Half a secret would not be recognised, so a line is passed on whole or not at all.
    const size_t length = av_log_format_line2(object, level, format, arguments, line, sizeof line, &print_prefix);
    if (length >= sizeof line) return;
    if (!logged.capturing)
        streamdLogFFmpeg(line);
    else if (strlen(logged.lines) + length < sizeof logged.lines)
        strcat(logged.lines, line);
}

void streamd_install_log(void) { av_log_set_callback(forward); }
