#include "opener.h"

#include <libavutil/avstring.h>
#include <libavutil/bprint.h>
#include <libavutil/opt.h>

// Whatever a segment is named, it can be neither another playlist nor a file that FFmpeg would film as text.
static const char segment_formats[] =
    "mpegts,mov,matroska,mpeg,flv,avi,ogg,h264,hevc,m4v,mpegvideo,aac,loas,mp3,ac3,eac3,ac4,dts,flac,wav,webvtt";

// FFmpeg checks the source itself before it makes priv_data, so a list that is set later holds only for what it names.
void streamd_limit_formats(AVFormatContext *format) {
    if (!format->priv_data || format->format_whitelist) return;
    if (av_match_name(format->iformat->name, "hls,dash")) {
        format->format_whitelist = av_strdup(segment_formats);
    } else if (!strcmp(format->iformat->name, "concat")) {
        AVBPrint names;
        av_bprint_init(&names, 0, AV_BPRINT_SIZE_UNLIMITED);
        void *place = NULL;
        for (const AVInputFormat *other; (other = av_demuxer_iterate(&place));)
            if (!av_match_name(other->name, "concat,dash,hls")) av_bprintf(&names, "%s,", other->name);
        av_bprint_finalize(&names, &format->format_whitelist);
    }
}

int streamd_is_looping(const Opener *opener) {
    return opener->playlists > STREAMD_MAX_PLAYLISTS || opener->masters > STREAMD_MAX_MASTERS;
}

// It looks only at what has come, so that nothing is asked for twice.
static int names_playlists(AVIOContext *io) {
    if (avio_read(io, &(unsigned char){0}, 1) != 1 || avio_seek(io, -1, SEEK_CUR) < 0) return 0;
    const char *text = (const char *)io->buf_ptr;
    const size_t length = io->buf_end - io->buf_ptr;
    return av_strnstr(text, "#EXT-X-STREAM-INF:", length) ||
           (av_strnstr(text, "#EXT-X-MEDIA:", length) && !av_strnstr(text, "#EXTINF:", length));
}

// The HLS demuxer reads each playlist that another names, without end.
int streamd_open_playlist(AVFormatContext *format, AVIOContext **io, const char *url, AVDictionary **options) {
    Opener *opener = format->opaque;
    if (!opener->playlists++) { // on a connection that is kept, it would ask for the next past this hook
        av_opt_get_int(format->priv_data, "http_persistent", 0, &opener->persistent);
        av_opt_set_int(format->priv_data, "http_persistent", 0, 0);
    }
    if (streamd_is_looping(opener)) return AVERROR_EXIT;
    // A local playlist may have led to the network, which must not lead back.
    const char *protocol = avio_find_protocol_name(url);
    if (protocol && strcmp(protocol, "file") && !av_match_name("file", format->protocol_blacklist)) {
        char *listed = format->protocol_blacklist;
        format->protocol_blacklist = av_asprintf("file,%s", listed ? listed : "");
        av_free(listed);
    }
    const int result = opener->open(format, io, url, AVIO_FLAG_READ, options);
    if (result >= 0) opener->masters += names_playlists(*io);
    return result;
}
