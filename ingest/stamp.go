package ingest

// #include <libavutil/avutil.h>
import "C"

import (
	"cmp"
	"math"
	"time"

	"github.com/streamd-io/streamd/internal/location"
)

// stamp is what a frame's time is made from.
type stamp struct {
	ticks, length int64
	arrival       int64 // by the wall clock
	uptime        time.Duration
}

func (s *stamp) isStamped() bool { return s.ticks != C.AV_NOPTS_VALUE }

// clock gives each frame of a playback its time, whether the source has one or not.
type clock struct {
	pictures    int64         // that have had their turn, and were not dropped as damaged
	first, next time.Duration // the first frame's time, and when the next is due
}

// tick returns when the next frame is shown, and for how long.
func (c *clock) tick(p *playback, s stamp) (pts, length time.Duration) {
	nanoseconds, period := p.track.nanoseconds, p.track.period()
	length = cmp.Or(max(nanoseconds(s.length), 0), time.Duration(period))
	switch {
	case s.isStamped() && !p.track.clockless:
		pts = nanoseconds(s.ticks)
	case p.live && !p.track.bursty && p.location.Kind != location.RTSP: // whose first frame FFmpeg leaves unstamped
		pts = time.Duration(s.arrival)
	case p.track.clockless:
		pts = time.Duration(math.Round(float64(c.pictures) * period))
	default:
		pts = c.next
	}
	if c.pictures == 0 {
		c.first = pts
	}
	c.pictures, c.next = c.pictures+1, pts+length
	return pts, length
}
