package demux

import (
	"slices"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/failure"
)

// The search for lone pictures ends once a track has this many frames, or all have this many bytes.
const (
	searchFrames     = 100
	liveSearchFrames = 10
	searchBytes      = 64 << 20
)

// pick chooses the numbered video track, or else what a player would show.
func (d *Demuxer) pick(live bool) error {
	videos := slices.DeleteFunc(d.container.Streams(), func(s av.Stream) bool { return !s.IsVideo() })
	if err := failure.CheckTrack(d.options.Track, len(videos)); err != nil {
		return err
	}
	number := 0
	if d.options.Track != nil {
		number = *d.options.Track
	} else if len(videos) > 1 {
		number = mainVideo(videos, d.countFirstFrames(videos, live))
	}
	d.use(videos[number])
	d.track.Number, d.track.Of = number, len(videos)
	return nil
}

func (d *Demuxer) use(stream av.Stream) {
	d.container.Keep(stream)
	d.stream = stream
	d.track = d.container.Describe(stream)
	d.track.DecoderOptions = d.unused
	d.units = d.track.NewReader()
}

// countFirstFrames reads ahead, since most containers do not say how many frames a stream has.
func (d *Demuxer) countFirstFrames(videos []av.Stream, live bool) map[int]int {
	d.container.Keep(videos...)
	frames, enough := map[int]int{}, searchFrames
	if live {
		enough = liveSearchFrames
	}
	mayBeLone := func(s av.Stream) bool { return s.NbFrames() == 0 && frames[s.Index()] < 2 }
	for bytes := 0; bytes < searchBytes && slices.ContainsFunc(videos, mayBeLone); {
		p, err := d.next()
		if err != nil {
			break // it recurs once these packets have been played
		}
		d.ahead = append(d.ahead, p)
		bytes += p.Size()
		frames[p.StreamIndex()]++
		if frames[p.StreamIndex()] == enough {
			break
		}
	}
	return frames
}

func mainVideo(videos []av.Stream, frames map[int]int) (best int) {
	var bestRank []int
	for i, stream := range videos {
		width, height := stream.Size()
		moves := min(max(int(stream.NbFrames()), frames[stream.Index()]), 2)
		rank := []int{moves, 0, width * height}
		if stream.IsDefault() {
			rank[1] = 1
		}
		if slices.Compare(rank, bestRank) > 0 {
			best, bestRank = i, rank
		}
	}
	return best
}
