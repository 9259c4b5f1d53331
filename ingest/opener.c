#include "_cgo_export.h"
#include "opener.h"

static int interrupted(void *ctx) { return streamd_heard_restart() || streamdInterrupted((uintptr_t)ctx); }

static void replace_segment(Opener *opener, AVIOContext *old, AVIOContext *with) {
    for (int i = 0; i < FF_ARRAY_ELEMS(opener->segments); i++)
        if (opener->segments[i] == old) {
            opener->segments[i] = with;
            return;
        }
}

// EIO also marks the sound end of an answer of no stated length, so there the log decides.
int streamd_take_cut(Opener *opener) {
    int cut = opener->cut;
    for (int i = 0; i < FF_ARRAY_ELEMS(opener->segments); i++) {
        const AVIOContext *io = opener->segments[i];
        if (io && io->error < 0 && io->error != AVERROR(EIO) && io->error != AVERROR_EXIT) cut = 1, opener->segments[i] = NULL;
    }
    opener->cut = 0;
    return cut;
}

// A playlist opens its segments without the TLS options that it was opened with, and so would verify nothing.
static int open_with_options(AVFormatContext *format, AVIOContext **io, const char *url, int flags, AVDictionary **options) {
    Opener *opener = format->opaque;
    AVDictionary *own = NULL;
    av_dict_copy(options ? options : &own, opener->options, AV_DICT_DONT_OVERWRITE);
    const int result = opener->open(format, io, url, flags, options ? options : &own);
    if (result >= 0 && opener->answered && format->iformat && !strcmp(format->iformat->name, "hls")) replace_segment(opener, NULL, *io);
    opener->answered |= result >= 0;
    av_dict_free(&own);
    return result;
}

static int close_noting_cuts(AVFormatContext *format, AVIOContext *io) {
    Opener *opener = format->opaque;
    opener->cut = streamd_take_cut(opener);
    replace_segment(opener, io, NULL);
    return opener->close(format, io);
}

AVFormatContext *streamd_new_format(uintptr_t ctx, Opener *opener) {
    AVFormatContext *format = avformat_alloc_context();
    format->interrupt_callback = (AVIOInterruptCB){interrupted, (void *)ctx};
    opener->open = format->io_open, opener->close = format->io_close2;
    format->opaque = opener, format->io_open = open_with_options, format->io_close2 = close_noting_cuts;
    return format;
}
