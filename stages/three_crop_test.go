package stages_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/test/plantest"
)

func TestThreeCropTakesBothEndsAndTheMiddle(t *testing.T) {
	for _, c := range []struct {
		keys          string
		width, height int
		want          string
	}{
		{"width: 256, height: 256", 455, 256, "start 0,0 middle 100,0 end 199,0 "},
		{"width: 256, height: 256", 256, 455, "start 0,0 middle 0,100 end 0,199 "},
		{"width: 256, height: 256, round: down", 455, 256, "start 0,0 middle 99,0 end 198,0 "},
		{"width: 224, height: 224", 340, 255, "start 0,16 middle 58,16 end 116,16 "},
		{"width: 224, height: 224", 256, 256, "start 0,16 middle 16,16 end 32,16 "},
		{"width: 340, height: 200", 340, 256, "start 0,0 middle 0,28 end 0,56 "},
		{"width: 9, height: 9", 9, 9, "start 0,0 middle 0,0 end 0,0 "},
	} {
		got, format := "", plantest.Format("gray", c.width, c.height)
		for _, row := range plantest.Bind(t, "three_crop: {"+c.keys+"}", format, true).Rows {
			got += fmt.Sprintf("%s %g,%g ", row.Region, row.ToSource[2], row.ToSource[5])
		}
		if got != c.want {
			t.Errorf("%s on %dx%d: got %s", c.keys, c.width, c.height, got)
		}
	}
}

func TestThreeCropHasAFixedSizeThatMustFit(t *testing.T) {
	pipeline := plantest.Parse(t, "three_crop: {width: 30, height: 20}")
	if got := pipeline.Fixed().String(); got != "uint8[3,20,30,3] nhwc" {
		t.Error(got)
	}
	_, err := pipeline.Bind(stages.Binding{Format: plantest.Format("gray", 100, 19)})
	if err == nil || !strings.Contains(err.Error(), "which is 100x19 here") {
		t.Error(err)
	}
}
