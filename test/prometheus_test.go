package test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const monitoringFolder = "../configs/monitoring/"

func monitoringFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(monitoringFolder + name)
	must(t, err)
	return string(text)
}

func promCommand(t *testing.T, program string, args ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(installed(t, program, "prometheus"), args...)
}

func exposition(t *testing.T, daemon *process) string {
	t.Helper()
	address, err := url.JoinPath(daemon.httpURL(), "metrics")
	must(t, err)
	response, err := http.Get(address)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("/metrics answers %s (%v): %s", response.Status, err, text)
	}
	return string(text)
}

func instanceOf(t *testing.T, daemon *process) string {
	t.Helper()
	address, err := url.Parse(daemon.httpURL())
	must(t, err)
	return address.Host
}

// promServer is a real Prometheus.
type promServer struct {
	t   *testing.T
	url string
}

// startPrometheus runs the config and the rules that we ship, with seconds for their minutes and no wait before
// or after an alert.
func startPrometheus(t *testing.T, daemons ...*process) promServer {
	t.Helper()
	var targets []string
	for _, daemon := range daemons {
		targets = append(targets, strconv.Quote(instanceOf(t, daemon)))
	}
	waits := regexp.MustCompile(`(?m)^ +(for|keep_firing_for): .*\n`)
	rules := waits.ReplaceAllString(monitoringFile(t, "alerts.yaml"), "")
	rules = write(t, "alerts.yaml", regexp.MustCompile(`\b(\d+)m\b`).ReplaceAllString(rules, "${1}s"))
	changes := strings.NewReplacer(`"127.0.0.1:9480"`, strings.Join(targets, ", "), "15s", "500ms", "alerts.yaml", rules)
	config := changes.Replace(monitoringFile(t, "prometheus.yaml"))
	if !strings.Contains(config, targets[0]) {
		t.Fatal("the scrape config's target has changed; follow it")
	}
	address := freeAddress(t)
	launch(t, promCommand(t, "prometheus", "--config.file", write(t, "prometheus.yaml", config),
		"--web.listen-address", address,
		"--storage.tsdb.path", filepath.Join(t.TempDir(), "data"))).await("ready to receive web requests")
	return promServer{t, "http://" + address}
}

type promSeries struct {
	Metric map[string]string
	Value  [2]any
}

// query fails the test if Prometheus refuses. A graph is asked for the last ten seconds.
func (p promServer) query(expr string, isGraph bool) []promSeries {
	p.t.Helper()
	path := "/api/v1/query"
	form := url.Values{"query": {expr}}
	if now := time.Now().Unix(); isGraph {
		path += "_range"
		form["start"] = []string{fmt.Sprint(now - 10)}
		form["end"] = []string{fmt.Sprint(now)}
		form["step"] = []string{"1"}
	}
	response, err := http.PostForm(p.url+path, form)
	must(p.t, err)
	defer response.Body.Close()
	var answer struct {
		Status, Error string
		Data          struct{ Result []promSeries }
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Status != "success" {
		p.t.Fatalf("Prometheus refuses %s: %s (%v)", expr, answer.Error, err)
	}
	return answer.Data.Result
}

// awaitNoComplaint is testnats.Eventually for what changes only with a scrape, and says what it last saw.
func (p promServer) awaitNoComplaint(complaint func() string) {
	p.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(200 * time.Millisecond) {
		if last := complaint(); last == "" {
			return
		} else if time.Now().After(deadline) {
			p.t.Fatal(last)
		}
	}
}

func (p promServer) awaitData(expr string, isGraph bool) {
	p.t.Helper()
	p.awaitNoComplaint(func() string {
		if len(p.query(expr, isGraph)) == 0 {
			return "there is no data for " + expr
		}
		return ""
	})
}

// awaitSeries waits for exactly these series, each written as the values of the labels and then its own.
func (p promServer) awaitSeries(expr string, labels []string, want ...string) {
	p.t.Helper()
	want = slices.Sorted(slices.Values(want))
	p.awaitNoComplaint(func() string {
		var got []string
		for _, series := range p.query(expr, false) {
			var words []string
			for _, label := range labels {
				words = append(words, strings.Fields(series.Metric[label])...)
			}
			got = append(got, strings.Join(append(words, fmt.Sprint(series.Value[1])), " "))
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			return fmt.Sprintf("%s\ngives %q,\nwant  %q", expr, got, want)
		}
		return ""
	})
}

// awaitAlerts waits until these fire and no others. Each is its name and what it is about.
func (p promServer) awaitAlerts(alerts ...string) {
	p.t.Helper()
	var want []string
	for _, alert := range alerts {
		want = append(want, "Streamd"+alert+" 1")
	}
	p.awaitSeries(`ALERTS{alertstate="firing"}`, []string{"alertname", "instance", "stream", "expect", "model"}, want...)
}

// awaitShippedQueries waits for data from each query of the dashboard, and from each selector in those and in
// the rules, since an or or an unless would hide a wrong one. It takes either those that need a GPU, or the others.
func (p promServer) awaitShippedQueries(ofGPU bool) {
	p.t.Helper()
	queries := dashboardQueries(p.t, ".*", "5s")
	selector := regexp.MustCompile(`\b(streamd_\w+|process_\w+|up|ALERTS)\b(\{[^}]*\})?`)
	exprs := map[string]bool{}
	for _, query := range queries {
		exprs[query.Expr] = !query.Instant
	}
	all := slices.Collect(maps.Keys(exprs))
	for _, rule := range alertRules(p.t) {
		all = append(all, rule.Expr)
	}
	for _, each := range selector.FindAllString(strings.Join(all, "\n"), -1) {
		exprs[each] = false
	}
	maps.DeleteFunc(exprs, func(expr string, _ bool) bool { return strings.Contains(expr, "streamd_device_") != ofGPU })
	if len(exprs) == 0 {
		p.t.Fatal("no query was found")
	}
	for expr, isGraph := range exprs {
		p.awaitData(expr, isGraph)
	}
}

type panelQuery struct {
	RefID, Expr string
	Instant     bool
}

// dashboardQueries returns the queries as Grafana would send them, by their panel's title and their letter.
func dashboardQueries(t *testing.T, streams, window string) map[string]panelQuery {
	t.Helper()
	dashboard := fromJSON[struct {
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
		Panels []struct {
			Title   string
			Targets []panelQuery
		}
	}](t, []byte(monitoringFile(t, "dashboard.json")))
	queries := map[string]panelQuery{}
	pairs := []string{"$__rate_interval", window, "$window", window, "$__range", "1h"}
	add := func(name string, query panelQuery) {
		query.Expr = strings.NewReplacer(pairs...).Replace(query.Expr)
		if _, taken := queries[name]; taken || strings.Contains(query.Expr, "$") {
			t.Fatalf("%s is there twice, or has an unknown variable: %s", name, query.Expr)
		}
		queries[name] = query
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			asked := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).ReplaceAllString(variable.Query, "group by ($2) ($1)")
			add("$"+variable.Name, panelQuery{Expr: asked, Instant: true})
			pairs = append(pairs, "$"+variable.Name, map[string]string{"job": "streamd", "stream": streams}[variable.Name])
		}
	}
	for _, panel := range dashboard.Panels {
		for _, query := range panel.Targets {
			add(panel.Title+" "+query.RefID, query)
		}
	}
	return queries
}
