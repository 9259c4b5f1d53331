#include <libavformat/avformat.h>

// Opener opens all that one demuxer reads: its source, and a playlist's segments.
typedef struct {
    int (*open)(AVFormatContext *, AVIOContext **, const char *, int, AVDictionary **);
    int (*close)(AVFormatContext *, AVIOContext *);
    AVIOInterruptCB interrupt;
    AVDictionary *options;
    int answered;
    int cut;
    AVIOContext *segments[64]; // that are open
} Opener;

void streamd_install_opener(AVFormatContext *format, Opener *opener);
int streamd_take_cut(Opener *opener);
