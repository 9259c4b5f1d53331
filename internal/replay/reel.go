package replay

import (
	"sort"
	"time"

	"github.com/streamd-io/streamd/internal/catalog"
	"github.com/streamd-io/streamd/internal/config"
)

// slack is for times such as a third of a second, which in nanoseconds fall just short of what they start.
const slack = time.Microsecond

// reel is the row of frames that an entry's samples are cut from.
type reel struct {
	first  int             // the frame at which the entry starts
	played []time.Duration // from that frame to the entry's end
	rate   *float64
	kept   []int // of single frames at a rate, which are never repeated
}

func newReel(s *config.Sampling, entry *catalog.Entry, played []time.Duration) reel {
	from := func(t time.Duration) int {
		return sort.Search(len(played), func(i int) bool { return played[i]+slack >= t })
	}
	if entry.End > 0 {
		played = played[:from(entry.End)]
	}
	r := reel{first: from(entry.Start), rate: s.FPS}
	r.played = played[r.first:]
	for i := 0; s.Clip == nil && r.rate != nil && i < len(r.played); i++ {
		if i == 0 || r.interval(i) > r.interval(i-1) {
			r.kept = append(r.kept, i)
		}
	}
	return r
}

// interval returns which 1/rate of time a frame is in. A stream with fps counts in the same way.
func (r *reel) interval(i int) int {
	return int((r.played[i] - r.played[0] + slack).Seconds() * *r.rate)
}

func (r *reel) length() int {
	switch {
	case r.kept != nil:
		return len(r.kept)
	case r.rate != nil && len(r.played) > 0:
		return r.interval(len(r.played)-1) + 1
	default:
		return len(r.played)
	}
}

// frame returns the index of the frame at a place. At a rate, that is the first of its interval, or else the one still shown.
func (r *reel) frame(place int) int {
	switch {
	case r.kept != nil:
		return r.first + r.kept[place]
	case r.rate == nil:
		return r.first + place
	}
	i := sort.Search(len(r.played), func(i int) bool { return r.interval(i) >= place })
	if r.interval(i) > place {
		i--
	}
	return r.first + i
}
