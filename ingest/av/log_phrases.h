// The words of FFmpeg's log that we depend on, since its API does not tell what they do. Nothing else matches its text.
// Each is part of a format string, and a test fails if the library no longer has it.
// Where we read a message's arguments, the phrase is the start of the format and has all of those.
#include <inttypes.h>

#define PHRASES(X)                                                                                  \
    X(concealing, "avcodec", "concealing %d DC")                                                    \
    X(jpeg_overread, "avcodec", "overread %d")                                                      \
    X(jpeg_bad_block, "avcodec", "error y=%d x=%d")                                                 \
    X(unit_skipped, "avcodec", "Skipping invalid undecodable NALU: %d")                             \
    X(ts_gap, "avformat", "Continuity check failed for pid %d")                                     \
    X(no_surface, "avcodec", "No decoder surfaces left")                                            \
    X(rtp_gap, "avformat", "RTP: missed %d packets")                                                \
    X(rtp_jump, "avformat", "RTP: PT=%02x: bad cseq")                                               \
    X(rtp_old, "avformat", "RTP: dropping old packet")                                              \
    X(rtp_opened, "avformat", "setting jitter buffer size to %d")                                   \
    X(rtp_wide_tables, "avformat", "Only 8-bit precision is supported")                             \
    X(rtsp_interleaved, "avformat", "id=%d len=%d")                                                 \
    X(rtsp_redirect, "avformat", "Status %d: Redirecting to %s")                                    \
    X(segment_skipped, "avformat", "failed too many times, skipping")                               \
    X(segments_expired, "avformat", "segments ahead, expired")                                      \
    X(fragment_failed, "avformat", "Failed to open fragment of playlist")                           \
    X(playlist_failed, "avformat", "Failed to reload playlist")                                     \
    X(playlist_restarted, "avformat", "Media sequence changed unexpectedly")                        \
    X(file_ended, "avformat", "File ended prematurely")                                             \
    X(answer_ended, "avformat", "Stream ends prematurely at %" PRIu64 ", should be %" PRIu64)       \
    X(no_index, "avformat", "moov atom not found")                                                  \
    X(unknown_host, "avformat", "Failed to resolve hostname")                                       \
    X(wrong_login, "avformat", "Incorrect username")                                                \
    X(no_login, "avformat", "No credentials set")                                                   \
    X(not_allowed, "avformat", "not on whitelist")                                                  \
    X(format_refused, "avformat", "Format not on whitelist")                                        \
    X(no_filter, "avfilter", "No such filter")                                                      \
    X(bad_option, "avutil", "Error setting option %s")                                              \
    X(bad_size, "avutil", "Picture size %ux%u")

#define PHRASE_NAME(name, library, words) phrase_##name,
enum { PHRASES(PHRASE_NAME) phrase_count };

typedef struct {
    const char *library, *words;
} Phrase;

extern const Phrase streamd_phrases[phrase_count];
