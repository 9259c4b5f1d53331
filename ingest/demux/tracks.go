package demux

import (
	"fmt"
	"slices"

	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/failure"
)

var errEncrypted = failure.New(failure.Unsupported,
	"it is encrypted; if you have its key, set decryption_key in ffmpeg_options")

// A track with fewer frames than movingFrames, beside one with stillsRatio times as many, is a set of stills.
const movingFrames, stillsRatio = 10, 4

// The search for stills ends once a track has this many frames, or all have this many bytes.
const (
	searchFrames     = 300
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
		number = mainVideo(videos, d.countFirstFrames(videos, live), live)
	}
	d.use(videos[number])
	d.track.Number, d.track.Of = number, len(videos)
	d.end.size = d.container.Size()
	if err := d.checkDecodable(); err != nil {
		d.track.Free()
		return err
	}
	return nil
}

func (d *Demuxer) checkDecodable() error {
	if tags := d.stream.Metadata(); tags != nil && tags.Get("enc_key_id", nil, 0) != nil { // WebM's
		return failure.New(failure.Unsupported, "it is encrypted; get a copy that is not")
	}
	if err := d.track.CheckCodec(); err != nil {
		return fmt.Errorf("%w; set the camera to H.264 or H.265, or convert the file with its maker's program", err)
	}
	return nil
}

func (d *Demuxer) use(stream av.Stream) {
	d.container.Keep(stream)
	d.stream = stream
	d.track = d.container.Describe(stream)
	d.track.DecoderOptions, d.track.Growing = d.unused, d.isFollowing()
	d.units = d.track.NewReader()
}

// countFirstFrames reads ahead, since most containers do not say how many frames a stream has.
func (d *Demuxer) countFirstFrames(videos []av.Stream, live bool) map[int]int {
	d.container.Keep(videos...)
	frames, enough, moving := map[int]int{}, searchFrames, movingFrames
	if live {
		enough, moving = liveSearchFrames, 2
	}
	mayBeStills := func(s av.Stream) bool { return s.NbFrames() == 0 && frames[s.Index()] < moving }
	for bytes := 0; bytes < searchBytes && slices.ContainsFunc(videos, mayBeStills); {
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

func mainVideo(videos []av.Stream, frames map[int]int, live bool) (best int) {
	count := func(s av.Stream) int { return max(int(s.NbFrames()), frames[s.Index()]) }
	most := 0
	for _, stream := range videos {
		most = max(most, count(stream))
	}
	var bestRank []int
	for i, stream := range videos {
		width, height := stream.Size()
		moves := min(count(stream), 2)
		if !live && count(stream) < movingFrames && count(stream)*stillsRatio <= most {
			moves = min(moves, 1)
		}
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
