// Takes FFmpeg's log, which has causes and damage that its error codes leave out.
// astiav's own callback leaks every message.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <libavutil/hwcontext.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "_cgo_export.h"

#define PHRASE_ENTRY(name, library, words) {library, words},
const Phrase streamd_phrases[phrase_count] = {PHRASES(PHRASE_ENTRY)};

static _Thread_local Logged logged;
static const AVClass *gpu_class;

// libxml2 would print a bad DASH manifest's URL and lines to stderr, with their tokens. FFmpeg reports the failure too.
static void drop_xml_error(void *context, const char *format, ...) {}
static void (*set_threads_xml_handler)(void *context, typeof(drop_xml_error) *handler);

Logged *streamd_start_capture(void) {
    if (set_threads_xml_handler) set_threads_xml_handler(NULL, drop_xml_error);
    memset(&logged, 0, offsetof(Logged, gaps));
    logged.bad_option[0] = logged.first_error[0] = logged.lines[0] = 0;
    logged.capturing = true;
    return &logged;
}

// FFmpeg asks before each read and each write, so it sends and reads nothing more after one of these.
bool streamd_must_stop(void) {
    return logged.capturing && (logged.restarted || logged.redirected || logged.renumbered);
}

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
    return (Signs){take(&signs->concealed), take(&signs->undecoded), take(&signs->withheld), take(&signs->no_surface),
                   take(&signs->failed)};
}

static bool starts(const char *format, int phrase) { return av_strstart(format, streamd_phrases[phrase].words, NULL); }
static bool has(const char *format, int phrase) { return strstr(format, streamd_phrases[phrase].words); }

static void note_signs(AVCodecContext *decoder, const char *format, va_list arguments) {
    if (!decoder || decoder->av_class != avcodec_get_class() || decoder->get_encode_buffer != mark) return;
    enum { first_without_picture = 32 };
    Signs *signs = decoder->opaque;
    // The frame's own flags come late, behind the B-frames that refer to it, and with threads not always.
    if (starts(format, phrase_concealing)) set(&signs->concealed);
    if (starts(format, phrase_no_surface)) set(&signs->no_surface);
    if (decoder->codec_id == AV_CODEC_ID_MJPEG) {
        if (starts(format, phrase_jpeg_overread) || starts(format, phrase_jpeg_bad_block)) set(&signs->concealed);
    } else if (starts(format, phrase_unit_skipped)) {
        if (va_arg(arguments, int) < first_without_picture) set(&signs->concealed);
    }
}

// FFmpeg flags only a frame that was under way, and so misses the loss of whole ones.
static void note_gap(AVFormatContext *demuxer, const char *format, va_list arguments) {
    enum { longest_packet = 204 };
    if (!demuxer || demuxer->av_class != avformat_get_class() || !demuxer->pb) return;
    if (starts(format, phrase_ts_gap) && logged.gap_count < FF_ARRAY_ELEMS(logged.gaps))
        logged.gaps[logged.gap_count++] = (CounterGap){va_arg(arguments, int), avio_tell(demuxer->pb) - longest_packet};
}

// parsed_bytes returns how much of the video a demuxer has begun to cut into frames.
static int64_t parsed_bytes(const AVFormatContext *demuxer) {
    for (unsigned i = 0; i < demuxer->nb_streams; i++) {
        const AVCodecParserContext *parser = av_stream_get_parser(demuxer->streams[i]);
        if (parser && demuxer->streams[i]->codecpar->codec_type == AVMEDIA_TYPE_VIDEO)
            return parser->cur_offset + 1; // it counts from the first packet's position, and RTP's have none: -1
    }
    return 0;
}

static void note_rtp_gap(const AVFormatContext *demuxer) {
    const int last = FF_ARRAY_ELEMS(logged.rtp_gaps) - 1;
    logged.rtp_gaps[FFMIN(logged.rtp_gap_count, last)] = parsed_bytes(demuxer);
    logged.rtp_gap_count++;
    logged.packets_lost = true;
}

static void note_rtp(AVFormatContext *demuxer, const char *format, va_list arguments) {
    enum { most_stragglers = 8, most_old = 16 };
    if (!demuxer || demuxer->av_class != avformat_get_class()) return;
    logged.set_up |= starts(format, phrase_rtp_opened);
    if (starts(format, phrase_rtsp_interleaved)) {
        logged.interleaved += va_arg(arguments, int) % 2 == 0; // the odd channels are RTCP's
    } else if (starts(format, phrase_rtp_gap) || starts(format, phrase_rtp_jump)) {
        note_rtp_gap(demuxer);
    } else if (starts(format, phrase_rtp_old)) {
        // TCP has no stragglers. FFmpeg would drop all until the camera's numbers are back where they were.
        const bool over_tcp = logged.interleaved > 0;
        if (++logged.rtp_old > (over_tcp ? 0 : most_stragglers)) note_rtp_gap(demuxer);
        logged.renumbered = over_tcp && logged.rtp_old >= most_old;
    }
}

// FFmpeg logs an RTSP redirect just before it follows it with the login, and has no option against that.
static void note_redirect(const char *format, va_list arguments) {
    if (!starts(format, phrase_rtsp_redirect)) return;
    va_arg(arguments, int);
    av_strlcpy(logged.location, va_arg(arguments, const char *), sizeof logged.location);
    logged.redirected = true;
}

static void note(const AVClass **object, int level, const char *format, va_list arguments) {
    logged.demuxer_error |= object && *object == avformat_get_class() && level <= AV_LOG_ERROR;
    logged.gpu_error |= object && gpu_class && *object == gpu_class && level <= AV_LOG_ERROR;
    logged.segment_lost |= has(format, phrase_segment_skipped) || has(format, phrase_segments_expired);
    logged.segment_failed |= starts(format, phrase_fragment_failed);
    logged.cut_short |= starts(format, phrase_file_ended);
    // This can strike within a segment, and the demuxer then hands out the part of a frame that it has.
    logged.playlist_lost |= starts(format, phrase_playlist_failed);
    logged.wide_tables |= starts(format, phrase_rtp_wide_tables);
    logged.restarted |= starts(format, phrase_playlist_restarted);
    if (starts(format, phrase_answer_ended)) {
        va_arg(arguments, uint64_t);
        *(va_arg(arguments, uint64_t) == UINT64_MAX ? &logged.unsized_end : &logged.cut_short) = true;
    } else if (starts(format, phrase_bad_option)) {
        av_strlcpy(logged.bad_option, va_arg(arguments, const char *), sizeof logged.bad_option);
    } else if (starts(format, phrase_bad_size)) {
        logged.width = va_arg(arguments, unsigned);
        logged.height = va_arg(arguments, unsigned);
    } else if (level <= AV_LOG_ERROR && !strchr(logged.first_error, '\n')) { // a line may come in pieces
        logged.no_index |= starts(format, phrase_no_index);
        logged.unknown_host |= starts(format, phrase_unknown_host);
        logged.login_refused |= starts(format, phrase_wrong_login) || starts(format, phrase_no_login);
        logged.not_allowed |= has(format, phrase_not_allowed);
        logged.format_refused |= starts(format, phrase_format_refused);
        logged.no_filter |= starts(format, phrase_no_filter);
        const size_t used = strlen(logged.first_error);
        vsnprintf(logged.first_error + used, sizeof logged.first_error - used, format, arguments);
    }
}

static void forward(void *object, int level, const char *format, va_list arguments) {
    va_list copy;
    va_copy(copy, arguments);
    note_signs(object, format, copy); // one of these at most reads the arguments
    note_gap(object, format, copy);
    note_rtp(object, format, copy);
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

void streamd_install_log(void) {
    AVBufferRef *device = av_hwdevice_ctx_alloc(AV_HWDEVICE_TYPE_CUDA); // which opens no GPU
    if (device) gpu_class = ((AVHWDeviceContext *)device->data)->av_class;
    av_buffer_unref(&device);
    av_log_set_callback(forward);
    set_threads_xml_handler = dlsym(RTLD_DEFAULT, "xmlSetGenericErrorFunc"); // FFmpeg may be built without it
}
