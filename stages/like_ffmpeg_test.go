package stages_test

import (
	"strings"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

func TestLikeFFmpegHasTheWeightsOfSwscaleOnX86(t *testing.T) {
	for levels, want := range map[string][6]float64{
		"limited": {128, 9539, 13075, -3209, -6660, 16525},
		"full":    {0, 8192, 11485, -2819, -5850, 14516},
	} {
		pipeline := "[yuv_to_rgb: {like: ffmpeg, range: " + levels + "}]"
		c := plantest.Bind(t, pipeline, plantest.Format("yuv420p", 4, 4), true).Steps[0][0].Color
		const one = 8192
		got := [6]float64{
			-8 * c.Bias / c.Luma, one * c.Luma, one * c.FirstV, one * c.MiddleU, one * c.MiddleV, one * c.LastU,
		}
		if got != want || !c.Floors {
			t.Errorf("BT.601 in the %s range has %v", levels, got)
		}
	}
}

func TestLikeFFmpegLeavesToSwscaleOnlyWhatHasNoFormula(t *testing.T) {
	bind := func(name string, height int) *plan.Plan {
		const pipeline = "[yuv_to_rgb: {like: ffmpeg, matrix: bt709, range: full}, yolo]"
		return plantest.Bind(t, pipeline, plantest.Format(name, 33, height), true)
	}
	for _, name := range []string{"yuv420p", "nv12", "yuv422p", "gray", "bgra"} {
		if bound := bind(name, 20); len(bound.Steps) != 1 || bound.Steps[0][0].Swscale != nil {
			t.Errorf("%s takes more than one pass", name)
		}
	}
	for name, height := range map[string]int{"yuv420p": 21, "p010": 20, "yuv444p": 20, "yuyv422": 20} {
		got := bind(name, height).Steps[0][0].Swscale
		if got == nil || *got != (plan.Swscale{Matrix: tensor.BT709, FullRange: true}) {
			t.Errorf("%s of %d rows asks swscale for %v", name, height, got)
		}
	}
}

// Stored checkpoints and bookmarks hold digests of this text.
func TestLikeIsInAPipelinesTextOnlyIfItIsSet(t *testing.T) {
	const stored = `yuv_to_rgb {"Matrix":"auto","Range":"auto","Order":"rgb"}` + "\n"
	if got := plantest.Parse(t, "[]").String(); got != stored {
		t.Errorf("it has become %s", got)
	}
	if got := plantest.Parse(t, "[yuv_to_rgb: {like: ffmpeg}]").String(); !strings.Contains(got, "ffmpeg") {
		t.Errorf("like is missing from %s", got)
	}
}
