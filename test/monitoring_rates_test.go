package test

import (
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

// Both cameras send 30 frames a second, and are scraped every 15 s. slow has fps: 0.03, and 1% of its frames are
// damaged. pair has fps: 2 and two outputs, of which one loses every other frame.
func TestTheDashboardIsRightForALowRateAndForTwoOutputs(t *testing.T) {
	type object = map[string]any
	var input, checks []object
	add := func(metric, labels string, perSecond float64) {
		var values []string
		for scrape := range 80 {
			values = append(values, fmt.Sprint(int(1000+15*perSecond*float64(scrape))))
		}
		series := fmt.Sprintf(`streamd_stream_%s{job="streamd", instance="a", %s}`, metric, labels)
		input = append(input, object{"series": series, "values": strings.Join(values, " ")})
	}
	for labels, rates := range map[string]struct{ published, busy, damaged float64 }{
		`stream="slow"`: {0.03, 0, 0.3}, `stream="pair", output="x"`: {2, 0, 0}, `stream="pair", output="y"`: {1, 1, 0},
	} {
		add("frames_published_total", labels, rates.published)
		add("frame_age_seconds_count", labels, rates.published)
		add("frame_age_seconds_sum", labels, rates.published)
		add("frames_dropped_total", labels+`, reason="busy"`, rates.busy)
		add("frames_dropped_total", labels+`, reason="damaged"`, rates.damaged)
		add("frames_dropped_total", labels+`, reason="fps"`, 30-rates.published-rates.busy-rates.damaged)
	}
	for stream, wanted := range map[string]map[string]float64{
		"slow": {"Streams C": 0.03, "Published a second A": 0.03, "Streams D": 0.01, "Streams E": 1},
		"pair": {"Streams C": 2, "Published a second A": 2, "Frames a second B": 2, "Streams D": 0.5, "Lost A": 0.25},
	} {
		panels := dashboardQueries(t, stream, "5m")
		for panel, value := range wanted {
			for second := 600; second < 700; second += 15 {
				expr := fmt.Sprintf("round(sum(%s), 0.01)", panels[panel].Expr)
				samples := []object{{"labels": "{}", "value": value}}
				checks = append(checks, object{"expr": expr, "eval_time": fmt.Sprint(second, "s"), "exp_samples": samples})
			}
		}
	}
	test := object{"interval": "15s", "input_series": input, "promql_expr_test": checks}
	file, err := yaml.Marshal(object{"evaluation_interval": "15s", "tests": []object{test}})
	must(t, err)
	launch(t, promCommand(t, "promtool", "test", "rules", write(t, "rates.yaml", string(file)))).exits(0, "SUCCESS")
}
