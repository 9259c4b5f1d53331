// Takes FFmpeg's log, which has causes that its error codes leave out.
#include <libavutil/log.h>
#include <stdio.h>
#include <string.h>

#include "_cgo_export.h"

static _Thread_local Heard heard;

Heard *streamd_start_listening(void) {
    heard.cut_short = heard.first_error[0] = 0;
    return &heard;
}

static void forward(void *object, int level, const char *format, va_list arguments) {
    if ((level & 0xff) > AV_LOG_WARNING) return;
    if (strstr(format, "File ended prematurely")) heard.cut_short = 1;
    if ((level & 0xff) <= AV_LOG_ERROR && !strchr(heard.first_error, '\n')) { // a line may come in pieces
        const size_t used = strlen(heard.first_error);
        va_list copy;
        va_copy(copy, arguments);
        vsnprintf(heard.first_error + used, sizeof heard.first_error - used, format, copy);
        va_end(copy);
    }
    char line[1024];
    int print_prefix = 1;
    av_log_format_line2(object, level, format, arguments, line, sizeof line, &print_prefix);
    streamdLogFFmpeg(line);
}

void streamd_capture_ffmpeg_log(void) { av_log_set_callback(forward); }
