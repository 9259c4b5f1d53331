package ingest

// #include <libavformat/avformat.h>
import "C"

import "slices"

// Scouting for lone pictures ends once a track has this many frames, or all have this many bytes.
const (
	scoutFrames     = 100
	liveScoutFrames = 10
	scoutBytes      = 64 << 20
)

// pick chooses the numbered video track, or else what a player would show, and has FFmpeg skip the rest.
func (d *demuxer) pick(number *int, live bool) (t track, err error) {
	var videos []*C.AVStream
	for _, stream := range d.streams() {
		if stream.codecpar.codec_type == C.AVMEDIA_TYPE_VIDEO && stream.disposition&C.AV_DISPOSITION_ATTACHED_PIC == 0 {
			videos = append(videos, stream)
		} else {
			stream.discard = C.AVDISCARD_ALL
		}
	}
	if err := checkTrack(number, len(videos)); err != nil {
		return t, err
	}
	if t.of = len(videos); number != nil {
		t.number = *number
	} else if len(videos) > 1 {
		t.number = mainVideo(videos, d.scout(videos, live))
	}
	for _, stream := range videos {
		stream.discard = C.AVDISCARD_ALL
	}
	d.stream = videos[t.number]
	d.stream.discard = C.AVDISCARD_DEFAULT
	return t, nil
}

func checkTrack(number *int, videos int) error {
	switch {
	case videos == 0:
		return errNoTrack
	case number != nil && (*number < 0 || *number >= videos):
		return failf(noVideo, "it has no video track %d; its %d are numbered from 0", *number, videos)
	default:
		return nil
	}
}

// scout counts each stream's first frames, since most containers do not say how many there are.
func (d *demuxer) scout(videos []*C.AVStream, live bool) (frames map[C.int]int) {
	frames, enough := map[C.int]int{}, scoutFrames
	if live {
		enough = liveScoutFrames
	}
	mayBeLone := func(stream *C.AVStream) bool { return stream.nb_frames == 0 && frames[stream.index] < 2 }
	for bytes := 0; bytes < scoutBytes && slices.ContainsFunc(videos, mayBeLone); {
		p, err := d.next()
		if err != nil {
			break // it recurs once these packets have been played
		}
		d.scouted, bytes = append(d.scouted, p), bytes+int(p.size)
		if frames[p.stream_index]++; frames[p.stream_index] == enough {
			break
		}
	}
	return frames
}

func mainVideo(videos []*C.AVStream, frames map[C.int]int) (best int) {
	var bestRank []int
	for i, stream := range videos {
		moves := min(max(int(stream.nb_frames), frames[stream.index]), 2)
		rank := []int{moves, int(stream.disposition & C.AV_DISPOSITION_DEFAULT), int(stream.codecpar.width) * int(stream.codecpar.height)}
		if slices.Compare(rank, bestRank) > 0 {
			best, bestRank = i, rank
		}
	}
	return best
}
