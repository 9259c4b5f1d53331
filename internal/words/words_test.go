package words

import (
	"testing"
	"time"
)

func TestTimesHaveOneUnit(t *testing.T) {
	for text, want := range map[string][2]string{
		"-1s": {"0 ms"}, "1.26ms": {"1.2 ms", "1.26 ms"}, "250.7ms": {"250 ms", "250.7 ms"}, "1s": {"1 s", "1 s"},
		"1.56s": {"1.5 s", "1.56 s"}, "75.9s": {"75 s", "75.9 s"}, "1m": {"60 s", "60 s"}, "3m58s": {"3 min", "238 s"},
		"5m": {"5 min", "5 min"}, "150m": {"2 h", "150 min"}, "47h": {"47 h", "47 h"}, "72h": {"3 d", "3 d"},
	} {
		d, _ := time.ParseDuration(text)
		if Duration(d) != want[0] || d >= 0 && Limit(d) != want[1] {
			t.Errorf("%s gives %q and %q, want %q", text, Duration(d), Limit(d), want)
		}
	}
}

func TestRatesHaveTwoDigits(t *testing.T) {
	for rate, want := range map[float64]string{
		0: "0", 0.00001: "0.00001", 0.0304: "0.03", 2.24: "2.2", 9.97: "10", 24.6: "25", 1234.2: "1234",
	} {
		if got := Rate(rate); got != want {
			t.Errorf("%g gives %q, want %q", rate, got, want)
		}
	}
}
