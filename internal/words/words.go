// Package words writes times and rates as the status page does, for the sentences that it shows.
package words

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// A unit is used from two of it on.
var units = []struct {
	size time.Duration
	name string
}{{24 * time.Hour, "d"}, {time.Hour, "h"}, {time.Minute, "min"}}

// Duration rounds a measured time down to one unit, as in "250 ms", "1.5 s", "75 s" and "3 min".
func Duration(d time.Duration) string {
	for _, unit := range units {
		if d >= 2*unit.size {
			return Limit(d.Truncate(unit.size))
		}
	}
	for _, step := range []time.Duration{time.Second, 100 * time.Millisecond, time.Millisecond} {
		if d >= 10*step {
			return Limit(d.Truncate(step))
		}
	}
	return Limit(max(d, 0).Truncate(100 * time.Microsecond))
}

// Limit writes a time from the config, and rounds nothing off: "150 s", but "3 min".
func Limit(d time.Duration) string {
	for _, unit := range units {
		if d >= 2*unit.size && d%unit.size == 0 {
			return fmt.Sprintf("%d %s", d/unit.size, unit.name)
		}
	}
	if d < time.Second {
		return number(float64(d)/float64(time.Millisecond)) + " ms"
	}
	return number(float64(d)/float64(time.Second)) + " s"
}

// Rate writes a measured rate, with no unit: two digits under 10, and whole from there.
func Rate(rate float64) string {
	if rate >= 10 {
		return number(math.Round(rate))
	}
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.2g", rate), 64) // it has just been written
	return number(rounded)
}

func number(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
