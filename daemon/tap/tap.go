// Package tap watches what a daemon publishes. It is not for other programs.
package tap

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/cadence"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/rows"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/tensor"
)

const maxSubjects = 1 << 16

// watcher counts every message by its headers. Of frames, it reads only one body of each subject for each report.
type watcher struct {
	reader     wire.Reader
	hasAdvised bool

	mutex    sync.Mutex
	subjects map[string]*tally
}

type tally struct {
	run       string
	seq, gaps uint64
	count     int // since the last report
	cadence   cadence.Cadence
	rate, age string // in a report
	last      time.Time
	unread    *nats.Msg
	content   string
	travels   string
	findings  findings
	isTracked bool // its last body had ids
}

// Watch reports once a second on the frames, detections and batches of one name, or of all if it is empty.
// It ends after count reports, unless that is 0.
func Watch(ctx context.Context, conn *nats.Conn, prefix, name string, count uint, out io.Writer) error {
	reader := wire.Reader{Conn: conn, Limit: wire.MaxBody, Rings: &wire.Rings{}}
	t := &watcher{reader: reader, subjects: map[string]*tally{}}
	topics := []string{name, name + ".>"}
	if name == "" {
		topics = []string{">"}
	}
	onResult := func(message *nats.Msg) {
		t.count(message)
		t.readResult(ctx, message)
	}
	for kind, handler := range map[string]nats.MsgHandler{"frames": t.count, "detections": onResult, "batches": t.count} {
		for _, topic := range topics {
			if _, err := conn.Subscribe(prefix+"."+kind+"."+topic, handler); err != nil {
				return err
			}
		}
	}
	if err := conn.Flush(); err != nil {
		return err
	}
	ticks := time.Tick(time.Second)
	for done := uint(0); done < count || count == 0; done++ {
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
		switch heard, err := t.report(ctx, out); {
		case err != nil:
			return err
		case heard:
			fmt.Fprintln(out)
		case done == 0:
			slog.Info("nothing has been published yet", "prefix", prefix, "stream", cmp.Or(name, "any"))
		}
	}
	return nil
}

func (t *watcher) count(message *nats.Msg) {
	seq, _ := strconv.ParseUint(message.Header.Get(wire.HeaderSeq), 10, 64)
	arrival, _ := strconv.ParseInt(message.Header.Get(wire.HeaderArrival), 10, 64)
	run := message.Header.Get(wire.HeaderRun)
	t.mutex.Lock()
	defer t.mutex.Unlock()
	s := t.subjects[message.Subject]
	switch {
	case s == nil && len(t.subjects) == maxSubjects:
		return
	case s == nil:
		s = &tally{}
		t.subjects[message.Subject] = s
	case s.run == run && seq > s.seq:
		s.gaps += seq - s.seq - 1
	}
	s.run, s.seq, s.last, s.unread = run, seq, time.Now(), message
	s.count++
	s.cadence.Add(s.last, s.last.Sub(time.Unix(0, arrival)))
}

// readResult adds a message to its subject's findings. Fetching a large one costs the daemon time, so that is done
// only once for each report, unless the subject has tracks, whose events must not be missed.
func (t *watcher) readResult(ctx context.Context, message *nats.Msg) {
	t.mutex.Lock()
	s := t.subjects[message.Subject]
	isWanted := s != nil && (message.Header.Get(wire.HeaderBody) == "" || s.isTracked || s.count == 1)
	t.mutex.Unlock()
	if !isWanted {
		return
	}
	_ = t.read(ctx, message, func(content *tensor.Message) { // the report tells of a body that cannot be read
		t.mutex.Lock()
		defer t.mutex.Unlock()
		_, s.isTracked = content.Tensors["ids"]
		s.findings.add(&client.Message{Message: *content})
	})
}

// report writes a table of what has come since the last one. It reports whether anything ever has.
func (t *watcher) report(ctx context.Context, out io.Writer) (bool, error) {
	t.mutex.Lock()
	now := time.Now()
	tallies, live := map[string]tally{}, maps.Clone(t.subjects)
	for subject, s := range t.subjects {
		s.measure(now)
		tallies[subject] = *s
		s.count, s.unread, s.findings = 0, nil, findings{}
	}
	t.mutex.Unlock()
	if len(tallies) == 0 {
		return false, nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SUBJECT\tRATE\tAGE\tGAPS\tBODY\tCONTENT")
	var below strings.Builder
	for _, subject := range slices.Sorted(maps.Keys(tallies)) {
		s, shown := tallies[subject], live[subject]
		for _, line := range s.findings.lines() {
			fmt.Fprintf(&below, "  %s: %s\n", plain(subject), plain(line))
		}
		if s.count > 0 {
			shown.travels = cmp.Or(s.unread.Header.Get(wire.HeaderBody), "inline")
			var size int
			shown.content, size = t.describe(ctx, s.unread)
			below.WriteString(t.advise(s.unread, size))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\n",
			plain(subject), s.rate, s.age, s.gaps, plain(shown.travels), plain(shown.content))
	}
	if err := table.Flush(); err != nil {
		return true, err
	}
	_, err := io.WriteString(out, below.String())
	return true, err
}

// plain keeps a publisher's text from steering the terminal.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return '?'
	}, text)
}

func (t *watcher) read(ctx context.Context, message *nats.Msg, use func(*tensor.Message)) error {
	body, release, err := t.reader.Read(ctx, message)
	if err != nil {
		return err
	}
	defer release()
	content, err := wire.Decode(message, body)
	if err == nil {
		use(content)
	}
	return err
}

// describe also returns the bytes of the message's image.
func (t *watcher) describe(ctx context.Context, message *nats.Msg) (text string, imageBytes int) {
	var parts []string
	err := t.read(ctx, message, func(content *tensor.Message) {
		imageBytes = len(content.Tensors["image"].Data)
		for _, name := range slices.Sorted(maps.Keys(content.Tensors)) {
			if each := content.Tensors[name]; !rows.IsLengths(content.Tensors, name) {
				parts = append(parts, fmt.Sprintf("%s %s%s", name, each.DType, plan.ShapeText(each.Shape)))
			}
		}
		if content.Text != "" {
			parts = append(parts, "text")
		}
	})
	if err != nil {
		return err.Error(), 0
	}
	return strings.Join(parts, " "), imageBytes
}

// advise returns a line for the first large image that has been copied through NATS, unless it had to be: a body that
// would have fitted its message is fetched only when shared memory has been asked for.
func (t *watcher) advise(message *nats.Msg, imageBytes int) string {
	kind := message.Header.Get(wire.HeaderBody)
	isCopied := kind == "" || kind == wire.Fetched && int64(imageBytes) >= t.reader.Conn.MaxPayload()
	if t.hasAdvised || !isCopied || imageBytes < wire.WorthSharing {
		return ""
	}
	t.hasAdvised = true
	return fmt.Sprintf("  %s: %s\n", plain(message.Subject), wire.SharingAdvice(imageBytes))
}
