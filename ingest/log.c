// go-astiav's own log callback leaks every message, which a noisy camera would turn into all our memory.
#include <libavutil/log.h>
#include <string.h>

#include "_cgo_export.h"

static _Thread_local int cut_short;

int streamd_take_cut_short(void) {
    const int was = cut_short;
    cut_short = 0;
    return was;
}

static void forward(void *object, int level, const char *format, va_list arguments) {
    if ((level & 0xff) > AV_LOG_WARNING) return;
    if (strstr(format, "File ended prematurely")) cut_short = 1;
    char line[1024];
    int print_prefix = 1;
    av_log_format_line2(object, level, format, arguments, line, sizeof line, &print_prefix);
    streamdLogFFmpeg(line);
}

void streamd_capture_ffmpeg_log(void) { av_log_set_callback(forward); }
