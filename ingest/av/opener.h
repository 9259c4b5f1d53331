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
    AVIOContext *source;       // opened in advance, until the demuxer asks for it
    AVFormatContext *opening;  // until its header has been read
    int playlists, masters;    // that a playlist has led to
    int64_t persistent;        // the HLS demuxer's option, while it is turned off
} Opener;

enum { STREAMD_MAX_PLAYLISTS = 256, STREAMD_MAX_MASTERS = 4 };

void streamd_install_opener(AVFormatContext *format, Opener *opener);
int streamd_take_cut(Opener *opener);
int streamd_fetch(Opener *opener, AVIOContext **io, const char *url, AVDictionary **options);

// These are in opener_playlists.c.
void streamd_limit_formats(AVFormatContext *format);
int streamd_open_playlist(AVFormatContext *format, AVIOContext **io, const char *url, AVDictionary **options);
int streamd_is_looping(const Opener *opener);
