// Takes FFmpeg's log, which has causes and damage that its error codes leave out.
#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <libavutil/log.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "_cgo_export.h"

static _Thread_local Heard heard;

Heard *streamd_start_listening(void) {
    memset(&heard, 0, offsetof(Heard, loss));
    heard.bad_option[0] = heard.first_error[0] = heard.lines[0] = 0;
    heard.listening = 1;
    return &heard;
}

int streamd_heard_restart(void) { return heard.listening && heard.restarted; }

// No decoder calls this. It tells ours, and their threads' copies, from others that use opaque.
static int mark(AVCodecContext *decoder, AVPacket *packet, int flags) { return AVERROR_BUG; }

void streamd_watch(AVCodecContext *decoder) {
    decoder->opaque = av_mallocz(sizeof(Signs));
    decoder->get_encode_buffer = mark;
}

Signs streamd_take_signs(AVCodecContext *decoder) {
    Signs *signs = decoder->opaque;
    return (Signs){__atomic_exchange_n(&signs->spoiled, 0, __ATOMIC_RELAXED), __atomic_exchange_n(&signs->skipped, 0, __ATOMIC_RELAXED)};
}

static void watch(AVCodecContext *decoder, const char *format, va_list arguments) {
    if (!decoder || decoder->av_class != avcodec_get_class() || decoder->get_encode_buffer != mark) return;
    enum { first_without_picture = 32 };
    Signs *signs = decoder->opaque;
    if (av_strstart(format, "Frame num gap", NULL)) __atomic_store_n(&signs->skipped, 1, __ATOMIC_RELAXED);
    // This comes as the frame is decoded. Its flags come late, behind the B-frames that refer to it, and with threads not always.
    if (av_strstart(format, "concealing %d DC", NULL)) __atomic_store_n(&signs->spoiled, 1, __ATOMIC_RELAXED);
    if (decoder->codec_id == AV_CODEC_ID_MJPEG
            ? av_strstart(format, "overread", NULL) || av_strstart(format, "error y=", NULL)
            : av_strstart(format, "Skipping invalid undecodable NALU: %d", NULL) && va_arg(arguments, int) < first_without_picture)
        __atomic_store_n(&signs->spoiled, 1, __ATOMIC_RELAXED);
}

// FFmpeg flags only a frame that was under way, and so misses the loss of whole ones.
static void note_loss(AVFormatContext *demuxer, const char *format, va_list arguments) {
    enum { longest_packet = 204 };
    if (!demuxer || demuxer->av_class != avformat_get_class() || !av_strstart(format, "Continuity check failed for pid %d", NULL)) return;
    if (demuxer->pb && heard.losses < sizeof heard.loss / sizeof *heard.loss)
        heard.loss[heard.losses++] = (Loss){va_arg(arguments, int), avio_tell(demuxer->pb) - longest_packet};
}

static void note(const AVClass **object, int level, const char *format, va_list arguments) {
    if (object && *object == avformat_get_class() && level <= AV_LOG_ERROR) heard.demuxer_error = 1;
    if (strstr(format, "failed too many times, skipping") || strstr(format, "segments ahead, expired")) heard.segment_lost = 1;
    if (av_strstart(format, "File ended prematurely", NULL)) heard.cut_short = 1;
    // This can strike within a segment, and the demuxer then hands out the part of a frame that it has.
    if (av_strstart(format, "Failed to reload playlist", NULL)) heard.playlist_lost = 1;
    if (av_strstart(format, "Media sequence changed unexpectedly", NULL)) heard.restarted = 1;
    if (av_strstart(format, "RTP: missed", NULL)) heard.packets_lost = 1;
    if (av_strstart(format, "Stream ends prematurely at %" PRIu64 ", should be %" PRIu64, NULL)) {
        va_arg(arguments, uint64_t);
        *(va_arg(arguments, uint64_t) == UINT64_MAX ? &heard.unsized_end : &heard.cut_short) = 1;
    } else if (av_strstart(format, "Error setting option %s", NULL)) {
        av_strlcpy(heard.bad_option, va_arg(arguments, const char *), sizeof heard.bad_option);
    } else if (av_strstart(format, "Picture size %ux%u", NULL)) {
        heard.width = va_arg(arguments, unsigned);
        heard.height = va_arg(arguments, unsigned);
    } else if (level <= AV_LOG_ERROR && !strchr(heard.first_error, '\n')) { // a line may come in pieces
        const size_t used = strlen(heard.first_error);
        vsnprintf(heard.first_error + used, sizeof heard.first_error - used, format, arguments);
    }
}

static void forward(void *object, int level, const char *format, va_list arguments) {
    va_list copy;
    va_copy(copy, arguments);
    watch(object, format, copy); // one of these at most reads the arguments
    note_loss(object, format, copy);
    va_end(copy);
    if ((level &= 0xff) > AV_LOG_WARNING) return;
    va_copy(copy, arguments);
    note(object, level, format, copy);
    va_end(copy);

    char line[1024];
    int print_prefix = 1;
    // Half a secret would not be recognised, so a line is passed on whole or not at all.
    const size_t length = av_log_format_line2(object, level, format, arguments, line, sizeof line, &print_prefix);
    if (length >= sizeof line) return;
    if (!heard.listening)
        streamdLogFFmpeg(line);
    else if (strlen(heard.lines) + length < sizeof heard.lines)
        strcat(heard.lines, line);
}

void streamd_capture_ffmpeg_log(void) { av_log_set_callback(forward); }
