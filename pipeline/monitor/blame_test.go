package monitor

import (
	"testing"
	"time"

	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/pipeline/meter"
)

type (
	losses = [meter.Culprits]int64
	times  = [meter.Culprits]time.Duration
)

func TestABreachNamesThePartThatIsTooSlow(t *testing.T) {
	const s = time.Second
	for i, c := range []struct {
		flow meter.Flow // in five seconds
		want diagnosis.Code
	}{
		{meter.Flow{Count: 10, Spent: times{meter.Model: s}}, diagnosis.LowRateSource},
		{meter.Flow{}, diagnosis.LowRateSource},
		{meter.Flow{Count: 20, Lost: 1}, diagnosis.LowRateSource},
		{meter.Flow{Count: 10, Lost: 40, LostIn: losses{meter.Network: 39}}, diagnosis.LowRateNetwork},
		{meter.Flow{Count: 10, Lost: 40, LostIn: losses{meter.CPU: 39}}, diagnosis.LowRateCPU},
		{meter.Flow{Count: 10, Lost: 40, Spent: times{meter.CPU: 4 * s, meter.Model: s}}, diagnosis.LowRateCPU},
		{meter.Flow{Count: 10, Lost: 40, Spent: times{meter.CPU: s, meter.Model: 5 * s}}, diagnosis.LowRateModel},
		{meter.Flow{Count: 10, Lost: 40, Spent: times{meter.Reader: 5 * s}}, diagnosis.LowRateReader},
		{meter.Flow{IsFile: true, Count: 10, Spent: times{meter.CPU: s}}, diagnosis.LowRateSource},
		{meter.Flow{IsFile: true, Count: 10, Spent: times{meter.Model: 5 * s}}, diagnosis.LowRateModel},
		{meter.Flow{IsFile: true}, diagnosis.LowRateReader},
		{meter.Flow{Count: 50, Age: 50 * s, Spent: times{meter.Model: 45 * s}}, diagnosis.HighAgeModel},
		{meter.Flow{Count: 50, Age: 50 * s, Spent: times{meter.Reader: 45 * s}}, diagnosis.HighAgeReader},
		{meter.Flow{Count: 50, Age: 50 * s, Spent: times{meter.Model: s}}, diagnosis.HighAgeCPU},
	} {
		m, start := newRig(t, "expect: {min_fps: 8, max_age: 500ms}"), time.Unix(1, 0)
		c.flow.Last = start.Add(5 * s)
		m.Judge(start, []meter.Flow{{}})
		if got := m.Judge(c.flow.Last, []meter.Flow{c.flow}); len(got) != 1 || got[0].Diagnosis.Code != string(c.want) {
			t.Errorf("case %d: got %+v, want %s", i, got, c.want)
		}
	}
}
