#include "opener.h"
#include "log.h"

#include <libavutil/opt.h>

static int interrupted(void *opaque) {
    Opener *opener = opaque;
    // The DASH demuxer calls no other hook before it opens a segment.
    if (opener->opening) streamd_limit_formats(opener->opening);
    return streamd_must_stop() || streamd_is_looping(opener) || opener->interrupt.callback(opener->interrupt.opaque);
}

int streamd_fetch(Opener *opener, AVIOContext **io, const char *url, AVDictionary **options) {
    return avio_open2(io, url, AVIO_FLAG_READ, &(AVIOInterruptCB){interrupted, opener}, options);
}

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
        if (io && io->error < 0 && io->error != AVERROR(EIO) && io->error != AVERROR_EXIT) {
            cut = 1;
            opener->segments[i] = NULL;
        }
    }
    opener->cut = 0;
    return cut;
}

// A playlist hands the options for its proxy on to its segments only if it came by HTTP itself.
static int open_io(AVFormatContext *format, AVIOContext **io, const char *url, int flags, AVDictionary **options) {
    Opener *opener = format->opaque;
    if (opener->source) {
        *io = opener->source;
        opener->source = NULL;
        return 0;
    }
    AVDictionary *own = NULL;
    if (!options) options = &own;
    av_dict_copy(options, opener->options, AV_DICT_DONT_OVERWRITE);
    const int is_listed = opener->answered && format->iformat && !strcmp(format->iformat->name, "hls");
    const int is_playlist = is_listed && !format->nb_programs; // which it makes once it has read all playlists
    if (is_listed && !is_playlist && opener->persistent) {
        av_opt_set_int(format->priv_data, "http_persistent", 1, 0);
        av_dict_set(options, "multiple_requests", "1", 0);
        opener->persistent = 0;
    }
    const int result = is_playlist ? streamd_open_playlist(format, io, url, options)
                                   : opener->open(format, io, url, flags, options);
    if (result >= 0 && is_listed) replace_segment(opener, NULL, *io);
    opener->answered |= result >= 0;
    av_dict_free(&own);
    return result;
}

static int close_io(AVFormatContext *format, AVIOContext *io) {
    Opener *opener = format->opaque;
    opener->cut = streamd_take_cut(opener);
    replace_segment(opener, io, NULL);
    return opener->close(format, io);
}

void streamd_install_opener(AVFormatContext *format, Opener *opener) {
    opener->open = format->io_open;
    opener->close = format->io_close2;
    opener->interrupt = format->interrupt_callback;
    opener->opening = format;
    format->opaque = opener;
    format->io_open = open_io;
    format->io_close2 = close_io;
    format->interrupt_callback = (AVIOInterruptCB){interrupted, opener};
}
