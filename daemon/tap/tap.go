// Package tap watches what a daemon publishes. It is not for other programs.
package tap

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"image/jpeg"
	"image/png"
	"io"
	"log/slog"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/daemon/preview"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/wire"
)

const maxSubjects = 1 << 16

// watcher counts every message by its headers, and reads only one body of each subject for each report.
type watcher struct {
	reader wire.Reader

	mutex    sync.Mutex
	subjects map[string]*tally
	since    time.Time
}

type tally struct {
	run       string
	seq, gaps uint64
	count     int
	age       time.Duration // of the messages counted, together
	last      time.Time
	unread    *nats.Msg
	content   string
	travels   string
}

// Watch reports once a second on the frames, detections and batches of one name, or of all if it is empty.
// It ends after count reports, unless that is 0.
func Watch(ctx context.Context, conn *nats.Conn, prefix, name string, count uint, out io.Writer) error {
	reader := wire.Reader{Conn: conn, Limit: wire.MaxBody, Rings: &wire.Rings{}}
	t := &watcher{reader: reader, subjects: map[string]*tally{}, since: time.Now()}
	topics := []string{name, name + ".>"}
	if name == "" {
		topics = []string{">"}
	}
	for _, kind := range []string{"frames", "detections", "batches"} {
		for _, topic := range topics {
			if _, err := conn.Subscribe(prefix+"."+kind+"."+topic, t.count); err != nil {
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
	s.age += time.Since(time.Unix(0, arrival))
}

// report writes a table of what has come since the last one. It reports whether anything ever has.
func (t *watcher) report(ctx context.Context, out io.Writer) (bool, error) {
	t.mutex.Lock()
	seconds := time.Since(t.since).Seconds()
	tallies, live := map[string]tally{}, maps.Clone(t.subjects)
	for subject, s := range t.subjects {
		tallies[subject] = *s
		s.count, s.age, s.unread = 0, 0, nil
	}
	t.since = time.Now()
	t.mutex.Unlock()
	if len(tallies) == 0 {
		return false, nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SUBJECT\tRATE\tAGE\tGAPS\tBODY\tCONTENT")
	for _, subject := range slices.Sorted(maps.Keys(tallies)) {
		s, shown := tallies[subject], live[subject]
		age := fmt.Sprint("silent for ", time.Since(s.last).Round(time.Second))
		if s.count > 0 {
			age = fmt.Sprintf("%.1f ms", s.age.Seconds()*1000/float64(s.count))
			shown.travels = cmp.Or(s.unread.Header.Get(wire.HeaderBody), "inline")
			shown.content = t.describe(ctx, s.unread)
		}
		fmt.Fprintf(table, "%s\t%.1f/s\t%s\t%d\t%s\t%s\n",
			plain(subject), float64(s.count)/seconds, age, s.gaps, plain(shown.travels), plain(shown.content))
	}
	return true, table.Flush()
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

func (t *watcher) describe(ctx context.Context, message *nats.Msg) string {
	body, release, err := t.reader.Read(ctx, message)
	if err != nil {
		return err.Error()
	}
	defer release()
	content, err := wire.Decode(message, body)
	if err != nil {
		return err.Error()
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(content.Tensors)) {
		each := content.Tensors[name]
		parts = append(parts, fmt.Sprintf("%s %s%s", name, each.DType, plan.ShapeText(each.Shape)))
	}
	return strings.Join(parts, " ")
}

// Save writes the picture of the snapshot on a subject as a PNG or a JPEG, and says so in a line.
func Save(ctx context.Context, conn *nats.Conn, subject, path string, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	snapshot, err := client.Snapshot(ctx, conn, subject)
	if errors.Is(err, nats.ErrNoResponders) {
		const hint = "name a running stream, not a batch, as in `streamd tap gate --save gate.png`"
		return fmt.Errorf("no daemon answers on %s; %s", subject, hint)
	}
	if err != nil {
		return err
	}
	picture, err := preview.Draw(snapshot, math.MaxInt)
	if err != nil {
		return err
	}
	var file bytes.Buffer
	if strings.EqualFold(filepath.Ext(path), ".png") {
		err = png.Encode(&file, picture)
	} else {
		err = jpeg.Encode(&file, picture, &jpeg.Options{Quality: 90})
	}
	if err == nil {
		err = os.WriteFile(path, file.Bytes(), 0o666)
	}
	if found, _ := snapshot.Detections(); err == nil {
		fmt.Fprintf(out, "%s: frame %d, %d boxes\n", path, snapshot.Samples[0].Index, len(found))
	}
	return err
}
