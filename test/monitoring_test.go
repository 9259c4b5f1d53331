package test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"go.yaml.in/yaml/v4"

	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

type alertRule struct {
	Alert, Expr string
	Labels      struct{ Severity string }
}

func alertRules(t *testing.T) (rules []alertRule) {
	t.Helper()
	var file struct{ Groups []struct{ Rules []alertRule } }
	must(t, yaml.Unmarshal([]byte(monitoringFile(t, "alerts.yaml")), &file))
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	if len(rules) == 0 {
		t.Fatal("no rule was found")
	}
	return rules
}

func metricsPage(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../docs/metrics.md")
	must(t, err)
	return string(page)
}

func TestPromtoolPassesTheAlertRules(t *testing.T) {
	check := promCommand(t, "promtool", "check", "config", monitoringFolder+"prometheus.yaml")
	launch(t, check).exits(0, fmt.Sprint(len(alertRules(t)), " rules found"))
	launch(t, promCommand(t, "promtool", "test", "rules", monitoringFolder+"alerts_test.yaml")).exits(0, "SUCCESS")
}

func TestEveryAlertIsTestedAndDocumented(t *testing.T) {
	var file struct {
		Tests []struct {
			Checks []struct {
				Alertname string
				Alerts    []any `yaml:"exp_alerts"`
			} `yaml:"alert_rule_test"`
		}
	}
	must(t, yaml.Unmarshal([]byte(monitoringFile(t, "alerts_test.yaml")), &file))
	fires, rests := map[string]bool{}, map[string]bool{}
	for _, test := range file.Tests {
		for _, check := range test.Checks {
			if len(check.Alerts) > 0 {
				fires[check.Alertname] = true
			} else {
				rests[check.Alertname] = true
			}
		}
	}
	for _, rule := range alertRules(t) {
		if !fires[rule.Alert] || !rests[rule.Alert] {
			t.Errorf("alerts_test.yaml needs a case in which %s fires, and one in which it does not", rule.Alert)
		}
		if row := fmt.Sprintf("| `%s` | %s |", rule.Alert, rule.Labels.Severity); !strings.Contains(metricsPage(t), row) {
			t.Errorf("docs/metrics.md has no row that starts with %s", row)
		}
	}
}

// faultyConfig has a stream for each thing that can be seen or go wrong.
func faultyConfig(t *testing.T, url string) string {
	return fmt.Sprintf(`nats: {url: %q, store: {gib: 0.1}}
http: {listen: '127.0.0.1:0'}
device: cpu
cluster: {name: site}
defaults: {fps: 2}
batches: {pair: {streams: [left, right]}}
streams:
  left: &picture {source: 'lavfi:testsrc2=s=64x48:r=5'}
  right: *picture
  sound:
    source: 'lavfi:testsrc2=s=64x48:r=5'
    expect: {max_black: 1s}
    pipeline: [detect: {subject: m, timeout: 1m}, nms: boxes, tracker,
               zones: {lines: {door: [[32, 0], [32, 48]]}, areas: {till: [[0, 0], [32, 0], [0, 48]]}}]
  unanswered: {source: 'lavfi:testsrc2=s=64x48:r=5', live: true, pipeline: [detect: {subject: nobody, timeout: 100ms}]}
  dark: {source: 'lavfi:color=black:s=64x48:r=5', expect: {max_black: 100ms}}
  dead: {source: 'rtsp://127.0.0.1:%d/main', expect: {min_fps: 2}}
  broken: {source: %q}
  far: {source: 'lavfi:testsrc2', requires: [elsewhere]}
`, url, testnats.FreePort(t), write(t, "empty.mp4", ""))
}

func cachedDataset(t *testing.T) string {
	return datasetOf(t, testmedia.Clip(t, "n.mp4", 3, 10), fmt.Sprintf("frame_cache: {folder: %q, gib: 1}", t.TempDir()))
}

func jetStreamWithDetector(t *testing.T) *server.Server {
	nats := testnats.Start(t, &server.Options{JetStream: true, StoreDir: t.TempDir()})
	serve(t, nats.ClientURL(), "m", numberOf)
	return nats
}

// wantDocumented holds the manual's table of metrics to a scrape, and returns those that only the manual has.
func wantDocumented(t *testing.T, scraped string) (unseen []string) {
	t.Helper()
	page := metricsPage(t)
	rows := map[string]string{}
	metricRow := regexp.MustCompile("(?m)^\\| `(streamd_\\w+)` \\|([^|]*\\|[^|]*)\\|")
	for _, row := range metricRow.FindAllStringSubmatch(page, -1) {
		rows[row[1]] = strings.Join(strings.Fields(row[2]), " ")
		unseen = append(unseen, row[1])
	}
	for _, family := range regexp.MustCompile(`(?m)^# TYPE (\w+) (\w+)\n\w+(.*)`).FindAllStringSubmatch(scraped, -1) {
		name := family[1]
		labels := []string{}
		if prefix, _, _ := strings.Cut(name, "_"); prefix != "streamd" && strings.Contains(page, "`"+prefix+"_*`") {
			continue
		}
		for _, label := range regexp.MustCompile(`[{,](\w+)="`).FindAllStringSubmatch(family[3], -1) {
			if label[1] != "le" {
				labels = append(labels, "`"+label[1]+"`")
			}
		}
		if want := strings.TrimSpace(family[2] + " | " + strings.Join(labels, ", ")); rows[name] != want {
			t.Errorf("docs/metrics.md needs the row | `%s` | %s |", name, want)
		}
		unseen = slices.DeleteFunc(unseen, func(each string) bool { return each == name })
	}
	values := map[string]bool{}
	enumerated := regexp.MustCompile(`[{,](?:state|reason|link|queue|expect|direction)="([a-z_]+)`)
	for _, label := range enumerated.FindAllStringSubmatch(scraped, -1) {
		value := strings.Replace(label[1], "pass_", "pass_N", 1)
		if !values[value] && !strings.Contains(page, "`"+value+"`") {
			values[value] = true
			t.Errorf("docs/metrics.md does not name the label value %s", value)
		}
	}
	return unseen
}

func wantConventional(t *testing.T, scraped string) {
	t.Helper()
	lint := promCommand(t, "promtool", "check", "metrics")
	lint.Stdin = strings.NewReader(scraped)
	launch(t, lint).exits(0)
}

// awaitExposition returns the first scrape that has all the words.
func awaitExposition(t *testing.T, daemon *process, words ...string) (scraped string) {
	t.Helper()
	testnats.Eventually(t, fmt.Sprint("/metrics has ", words), func() bool {
		scraped = exposition(t, daemon)
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(scraped, word) })
	})
	return scraped
}

func TestMetricsAreDocumentedAndConventional(t *testing.T) {
	url := jetStreamWithDetector(t).ClientURL()
	daemon := start(t, "run", configFile(t, faultyConfig(t, url)+cachedDataset(t)))
	train(t, url, 0, 0, 1, 0)
	scraped := awaitExposition(t, daemon, `link="batch"`, `link="detect"`, `link="publish"`, "last_frame_timestamp",
		"dataset_videos", "trainer_epochs")
	unseen := wantDocumented(t, scraped)
	if !slices.Equal(unseen, []string{"streamd_device_memory_used_bytes", "streamd_device_memory_size_bytes"}) {
		t.Errorf("docs/metrics.md has %v, which a daemon on a CPU does not export", unseen)
	}
	t.Run("promtool", func(t *testing.T) { wantConventional(t, scraped) })
}

func TestPrometheusWatchesAFaultyCluster(t *testing.T) {
	promCommand(t, "prometheus")
	nats := jetStreamWithDetector(t)
	text := faultyConfig(t, nats.ClientURL())
	dataset := cachedDataset(t)
	files := []string{configFile(t, dataset+text), configFile(t, dataset+text)}
	first, second := start(t, "run", files[0]), start(t, "run", files[1])
	a := instanceOf(t, first)
	b := instanceOf(t, second)
	train(t, nats.ClientURL(), 0, 0, 1, 0)
	prometheus := startPrometheus(t, first, second)
	panels := dashboardQueries(t, ".*", "5s")
	wantStreams := func() {
		t.Helper()
		prometheus.awaitSeries(panels["Streams A"].Expr, []string{"stream"},
			"left 1", "right 1", "sound 1", "unanswered 1", "dark 3", "dead 4", "broken 5")
		for panel, want := range map[string]string{"Playing A": "5", "Down A": "2", "In breach A": "1", "Unassigned A": "1"} {
			prometheus.awaitSeries(panels[panel].Expr, nil, want)
		}
		prometheus.awaitSeries("round("+panels["Streams C"].Expr+")", []string{"stream"},
			"left 2", "right 2", "sound 2", "dark 2", "unanswered 0", "dead 0", "broken 0")
	}
	ofStreams := []string{"StreamDown dead", "StreamFailed broken", "ExpectationBreached dark max_black"}
	unanswered := []string{"FramesLost unanswered", "ModelHasNoWorker nobody"}
	alerts := slices.Concat(ofStreams, unanswered, []string{"StreamsUnassigned"})

	prometheus.awaitSeries("count(count by (instance) (streamd_stream_state))", nil, "2")
	prometheus.awaitAlerts(alerts...)
	prometheus.awaitShippedQueries(false)
	wantStreams()
	chosen := dashboardQueries(t, "(dark|dead)", "5s")
	prometheus.awaitSeries(chosen["Streams A"].Expr, []string{"stream"}, "dark 3", "dead 4")
	prometheus.awaitSeries(chosen["Alerts A"].Expr, []string{"alertname"},
		"StreamdExpectationBreached 1", "StreamdStreamDown 1", "StreamdStreamsUnassigned 1",
		"StreamdModelHasNoWorker 1")
	prometheus.awaitSeries(panels["Workers A"].Expr, []string{"model"}, "m 1", "nobody 0")

	must(t, os.WriteFile(files[0], []byte(dataset+text+"  - mistake"), 0o600))
	different := strings.NewReplacer("device: cpu", "device: auto", "elsewhere", "nowhere").Replace(text)
	must(t, os.WriteFile(files[1], []byte(dataset+different), 0o600))
	prometheus.awaitAlerts(append(alerts, "ReloadFailed "+a, "RestartRequired "+b, "ClusterConfigsDiffer")...)

	second.terminate()
	ofDaemons := []string{"ReloadFailed " + a, "Down " + b}
	prometheus.awaitAlerts(slices.Concat(alerts, ofDaemons)...)
	wantStreams()

	must(t, nats.DisableJetStream())
	withoutStore := []string{"ClusterStoreUnreachable " + a, "StoreUnwritable " + a}
	prometheus.awaitAlerts(slices.Concat(ofStreams, ofDaemons, unanswered, withoutStore)...)
	nats.Shutdown()
	prometheus.awaitAlerts(slices.Concat(ofStreams, ofDaemons, []string{"NATSLost " + a})...)
}

// A real move is too brief to be sure of a scrape within it. Here gate is on both nodes at minute 10,
// and on b alone from 11.
// Of 200 others, which play on a, those with higher numbers are faster.
func TestTheDashboardCountsAMovingStreamOnce(t *testing.T) {
	type object = map[string]any
	var input, checks []object
	add := func(metric, instance, stream, labels, values string) {
		series := fmt.Sprintf(`streamd_stream_%s{job="streamd", instance=%q, stream=%q, %s}`,
			metric, instance, stream, labels)
		input = append(input, object{"series": series, "values": values})
	}
	add("state", "a", "gate", `state="playing"`, "1x10 stale")
	add("state", "a", "gate", `state="starting"`, "0x10 stale")
	add("state", "b", "gate", `state="playing"`, "_x10 0 1x10")
	add("state", "b", "gate", `state="starting"`, "_x10 1 0x10")
	add("expectation_breached", "a", "gate", `expect="max_age"`, "1x10 stale")
	add("expectation_breached", "b", "gate", `expect="max_age"`, "_x10 0x11")
	add("frames_published_total", "a", "gate", "", "60000+600x10 stale")
	add("frames_published_total", "b", "gate", "", "_x10 0+600x11")
	for i := range 200 {
		add("state", "a", fmt.Sprint("cam", i), `state="playing"`, "1x20")
		add("frames_published_total", "a", fmt.Sprint("cam", i), "", fmt.Sprintf("0+%dx20", 1200+60*i))
	}
	want := func(minute int, expr, labels string, value float64) {
		samples := []object{{"labels": labels, "value": value}}
		checks = append(checks, object{"expr": expr, "eval_time": fmt.Sprint(minute, "m"), "exp_samples": samples})
	}
	all, gate := dashboardQueries(t, ".*", "4m"), dashboardQueries(t, "gate", "4m")
	for minute, instance := range map[int]string{9: "a", 10: "a", 11: "b", 16: "b"} {
		want(minute, all["Playing A"].Expr, "{}", 201)
		want(minute, all["Streams by state A"].Expr, `{state="playing"}`, 201)
		want(minute, "count("+all["Streams A"].Expr+")", "{}", 201)
		want(minute, "count("+all["Fewest frames published a second A"].Expr+")", "{}", 10)
		want(minute, gate["Down A"].Expr, "{}", 0)
		want(minute, gate["In breach A"].Expr, "{}", map[string]float64{"a": 1}[instance])
		labels := fmt.Sprintf(`{stream="gate", instance=%q}`, instance)
		want(minute, "group without () ("+gate["Streams B"].Expr+")", labels, 1)
		// Prometheus extrapolates by up to a sample, here a quarter of the window, beyond the end of a series.
		want(minute, "abs("+gate["Streams C"].Expr+" - 10) < bool 2.6", `{stream="gate"}`, 1)
	}
	test := object{"interval": "1m", "input_series": input, "promql_expr_test": checks}
	file, err := yaml.Marshal(object{"tests": []object{test}})
	must(t, err)
	launch(t, promCommand(t, "promtool", "test", "rules", write(t, "move.yaml", string(file)))).exits(0, "SUCCESS")
}
