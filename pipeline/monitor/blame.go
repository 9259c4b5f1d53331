package monitor

import (
	"slices"

	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/pipeline/meter"
)

var (
	lowRateBy = [meter.Culprits]diagnosis.Code{
		meter.Source: diagnosis.LowRateSource, meter.Network: diagnosis.LowRateNetwork, meter.CPU: diagnosis.LowRateCPU,
		meter.Model: diagnosis.LowRateModel, meter.Reader: diagnosis.LowRateReader,
	}
	highAgeBy = [meter.Culprits]diagnosis.Code{
		meter.CPU: diagnosis.HighAgeCPU, meter.Model: diagnosis.HighAgeModel, meter.Reader: diagnosis.HighAgeReader,
	}
)

// slowest returns the part of their way in which frames have spent most time, and what share of the span that was.
func slowest(then, now mark) (part meter.Culprit, share float64) {
	part = meter.CPU
	for each := range meter.Culprits {
		if now.Spent[each]-then.Spent[each] > now.Spent[part]-then.Spent[part] {
			part = each
		}
	}
	return part, (now.Spent[part] - then.Spent[part]).Seconds() / now.at.Sub(then.at).Seconds()
}

// blameRate tells why few frames got through. A camera's are lost where it is too slow, and a file's wait there.
func blameRate(then, now mark) diagnosis.Code {
	part, share := slowest(then, now)
	lost, busy := now.LostIn, now.Lost-then.Lost
	for each := range lost {
		lost[each] -= then.LostIn[each]
		busy -= lost[each]
	}
	lost[part] += busy
	most, passed := slices.Max(lost[:]), int64(now.Count+now.Spared-then.Count-then.Spared)
	switch {
	case 10*most > passed:
		return lowRateBy[slices.Index(lost[:], most)]
	case now.IsFile && share > 0.5:
		return lowRateBy[part]
	case now.IsFile && passed == 0: // a wait is not timed until it is over, and only that for a reader has no end
		return diagnosis.LowRateReader
	default:
		return diagnosis.LowRateSource
	}
}

// blameAge tells why frames were old. Time that is spent in no part is spent in the decoder's queue.
func blameAge(then, now mark) diagnosis.Code {
	part, _ := slowest(then, now)
	if 4*(now.Spent[part]-then.Spent[part]) < now.Age-then.Age {
		part = meter.CPU
	}
	return highAgeBy[part]
}
