package stages

import (
	"fmt"
	"math/rand/v2"
)

// interval is where a random stage draws a value from.
type interval struct{ low, high float64 }

// readInterval takes nothing, a distance from the neutral value, or the least and the greatest value.
func readInterval(key string, values []float64, neutral float64) (interval, error) {
	i := interval{neutral, neutral}
	switch len(values) {
	case 1:
		i = interval{neutral - values[0], neutral + values[0]}
		if values[0] < 0 {
			return i, fmt.Errorf("%s cannot be negative when it is one number; write %g, or [least, greatest]",
				key, -values[0])
		}
	case 2:
		i = interval{values[0], values[1]}
		if i.low > i.high {
			return i, fmt.Errorf("%s has its least value first; write [%g, %g]", key, i.high, i.low)
		}
	}
	return i, nil
}

// draw's conversion keeps a processor from fusing, so that a seed means the same everywhere.
func (i interval) draw(r *rand.Rand) float64 { return i.low + float64((i.high-i.low)*r.Float64()) }
