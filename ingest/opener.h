#include <libavformat/avformat.h>

// Opener opens all that one demuxer reads: its source, and a playlist's segments.
typedef struct {
    int (*open)(AVFormatContext *, AVIOContext **, const char *, int, AVDictionary **);
    int (*close)(AVFormatContext *, AVIOContext *);
    AVDictionary *options;
    int answered;
    int cut;
    AVIOContext *segments[64]; // that are open
} Opener;

AVFormatContext *streamd_new_format(uintptr_t ctx, Opener *opener);
// A playlist takes a segment's broken connection for its end, and says nothing. This reports one, once.
int streamd_take_cut(Opener *opener);
