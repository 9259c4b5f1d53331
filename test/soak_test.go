//go:build long

package test

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

var (
	soakTime    = flag.Duration("soak.time", 2*time.Minute, "how long the soak runs")
	soakCameras = flag.Int("soak.cameras", 18, "how many cameras it has")
	soakSeed    = flag.Uint64("soak.seed", 1, "what its faults are drawn from")
)

// Every source pixel counts in this tensor.
const soakPipeline = "pipeline: [resize: {width: 320, height: 180, filter: area}]"

// tally is what a subscriber has seen of one stream.
type tally struct {
	*soakCamera
	messages, marked, unmarked, disordered uint64
	next                                   uint64 // follows the last seq
	last                                   tensor.Sample
	end                                    status.Event
}

func (s *tally) take(t *testing.T, m *nats.Msg, clean map[uint32]bool) {
	if strings.Contains(m.Subject, ".events.") {
		s.end = status.Event{}
		if err := json.Unmarshal(m.Data, &s.end); err != nil {
			t.Error(err)
		}
		return
	}
	seq := uint64(seqOf(t, m))
	if seq < s.next {
		s.disordered++
	}
	s.messages++
	s.next = seq + 1
	if m.Header.Get("Streamd-Body") != "" { // while max_payload is low
		return
	}
	message, err := tensor.Decode(m.Data)
	if err != nil {
		t.Error(err)
		return
	}
	sample := message.Samples[0]
	if s.last.Stream != "" && sample.Index <= s.last.Index {
		s.disordered++
	}
	s.last = sample
	switch {
	case sample.Damaged:
		s.marked++
	case !clean[crc32.ChecksumIEEE(message.Tensors["image"].Data)]:
		s.unmarked++
		t.Logf("%s (%s) published a damaged frame: %+v", s.name, s.kind, sample)
	default:
		s.sawFrame(time.Unix(0, sample.Arrival))
	}
}

// usage is the daemon's resident megabytes, descriptors and threads.
type usage [3]float64

func usageOf(t *testing.T, p *process) usage {
	count := func(folder string) float64 {
		entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/%s", p.Process.Pid, folder))
		must(t, err)
		return float64(len(entries))
	}
	return usage{megabytes(t, p, "VmRSS"), count("fd"), count("task")}
}

func medianUsage(samples []usage) (median usage) {
	for i := range median {
		ascending := func(a, b usage) int { return cmp.Compare(a[i], b[i]) }
		median[i] = slices.SortedFunc(slices.Values(samples), ascending)[len(samples)/2][i]
	}
	return median
}

func TestLongSoak(t *testing.T) {
	filmed, clean := map[[3]string]*testmedia.Footage{}, map[uint32]bool{}
	film := func(f testmedia.Footage) *testmedia.Footage {
		key := [3]string{f.Codec, f.Size, f.Tuning}
		if filmed[key] == nil {
			filmed[key] = f.Film(t)
			config := configFilef(t, "streams: {s: {source: %q, %s}}", filmed[key].Path, soakPipeline)
			for _, body := range exported(t, export(t, config), "s") {
				clean[crc32.ChecksumIEEE(decode(t, body).Tensors["image"].Data)] = true
			}
		}
		return filmed[key]
	}
	broker := startSoakBroker(t)
	url := broker.ClientURL()
	tallies := map[string]*tally{}
	config := fmt.Sprintf("nats: {url: %q, store: {gib: 1}, %s}\nhttp: off\ndefaults: {stall_timeout: %s, %s}\nstreams:\n",
		url, daemonLogin, soakStall, soakPipeline)
	for n := range *soakCameras {
		camera := newSoakCamera(t, n, film)
		tallies[camera.name] = &tally{soakCamera: camera}
		config += fmt.Sprintf("  %s: {%s}\n", camera.name, camera.keys)
	}
	var answers soakAnswers
	config += "  " + answers.stream(t) + "  " + storedStream
	servePatiently(t, url, numberOf)
	ended := make(chan struct{}, len(tallies))
	conn := testnats.Connect(t, url)
	_, err := conn.Subscribe("streamd.*.*", func(m *nats.Msg) {
		s := tallies[m.Subject[strings.LastIndex(m.Subject, ".")+1:]]
		if s == nil { // one with a model
			answers.take(t, m)
			return
		}
		s.take(t, m, clean)
		if s.end.Event == "ended" {
			ended <- struct{}{}
		}
	})
	must(t, cmp.Or(err, conn.Flush()))

	daemon := startBuilt(t, "run", configFile(t, config))
	ctx, cancel := context.WithTimeout(t.Context(), *soakTime)
	var filming sync.WaitGroup
	defer filming.Wait()
	defer cancel()
	for n, name := range slices.Sorted(maps.Keys(tallies)) {
		random := rand.New(rand.NewPCG(*soakSeed, uint64(n)))
		camera := &script{soakCamera: tallies[name].soakCamera, ctx: ctx, random: random, clock: time.NewTicker(soakTick)}
		filming.Go(camera.run)
	}
	filming.Go(func() { broker.run(ctx, rand.New(rand.NewPCG(*soakSeed, 1<<32)), slices.Sorted(maps.Keys(tallies))) })
	durable := &soakDurable{t: t, url: url}
	filming.Go(func() { durable.run(ctx, rand.New(rand.NewPCG(*soakSeed, 1<<33))) })
	var samples []usage
	for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
		used := usageOf(t, daemon)
		used[1] -= float64(broker.ownConnections()) // they come and go with stalls
		samples = append(samples, used)
	}
	filming.Wait()
	testnats.Eventually(t, "events can flow", func() bool {
		return connections(t, broker.Server)["streamd events"] != nil
	})
	daemon.terminate()
	testnats.Eventually(t, "every stream has ended", func() bool { return len(ended) == cap(ended) })
	durable.finish()
	must(t, conn.Drain())
	testnats.Eventually(t, "the subscriber has finished", conn.IsClosed)
	reportStreams(t, tallies)
	answers.report(t)
	t.Logf("the server's faults: %v", broker.faults)
	reportUsage(t, samples)
	t.Logf("the daemon logged %d lines", strings.Count(daemon.text(), "\n"))
}

func reportStreams(t *testing.T, tallies map[string]*tally) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "stream\tkind\tfaults\tsent\treceived\tpublished\tmarked\tslowest recovery\tdropped")
	all := map[string]int{}
	total := 0
	var recoveries []time.Duration
	for _, name := range slices.Sorted(maps.Keys(tallies)) {
		s := tallies[name]
		faults := 0
		dropped := int64(0)
		for kind, count := range s.faults {
			all[kind] += count
			faults += count
		}
		for _, count := range s.end.Dropped {
			dropped += count
		}
		total += faults
		recoveries = append(recoveries, s.recoveries...)
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\t%d\t%.1f s\t%v\n",
			name, s.kind, faults, s.sent, s.end.Received, s.end.Published, s.marked,
			slices.Max(append(s.recoveries, 0)).Seconds(), s.end.Dropped)
		accounted := s.end.Received == int64(s.end.Published)+dropped
		// A frame whose receipt was lost counts as dropped, and may have come.
		accounted = accounted && s.end.Published <= s.messages && s.next <= s.end.Published+uint64(s.end.Dropped["nats"])
		if !accounted || s.messages == 0 || s.end.Cause != "" {
			t.Errorf("%s: %d messages came, and it ended with %+v", name, s.messages, s.end)
		}
		if s.unmarked+s.disordered > 0 || s.hangs > 0 {
			t.Errorf("%s: %d frames were damaged and not marked, %d were out of order, and it hung %d times",
				name, s.unmarked, s.disordered, s.hangs)
		}
	}
	must(t, table.Flush())
	slices.Sort(recoveries)
	t.Logf("seed %d, %s\n%s%d faults: %v", *soakSeed, *soakTime, &text, total, all)
	if last := len(recoveries) - 1; last >= 0 {
		t.Logf("from the first keyframe after a fault to a frame: median %.2f s, 99th percentile %.2f s, at most %.2f s",
			recoveries[last/2].Seconds(), recoveries[last*99/100].Seconds(), recoveries[last].Seconds())
	}
}

// reportUsage takes the first two fifths as the warm-up.
func reportUsage(t *testing.T, samples []usage) {
	var fifths [5]usage
	for i := range fifths {
		fifths[i] = medianUsage(samples[i*len(samples)/5:][:max(len(samples)/5, 1)])
	}
	for i, name := range []string{"resident MB", "descriptors", "threads"} {
		t.Logf("%-12s in each fifth: %.0f %.0f %.0f %.0f %.0f",
			name, fifths[0][i], fifths[1][i], fifths[2][i], fifths[3][i], fifths[4][i])
		if fifths[4][i] > 1.1*fifths[2][i]+3 {
			t.Errorf("%s grew", name)
		}
	}
}
