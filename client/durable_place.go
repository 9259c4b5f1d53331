package client

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/streamd-io/streamd/internal/wire"
)

// resume reads the marks, of which the newest is the place to carry on from.
func (d *durable) resume(ctx context.Context) error {
	marks, err := d.readMarks(ctx, d.Finished(d.name, ""))
	if err != nil {
		return err
	}
	for _, mark := range marks {
		if !slices.Equal(mark.Subjects, d.subjects) {
			return lasting{fmt.Errorf("the durable %s reads %s, and keeps its place only in those; give %s another name",
				d.name, strings.Join(mark.Subjects, ", "), strings.Join(d.subjects, ", "))}
		}
		d.revisions[mark.subject], d.time = mark.revision, mark.Time
		d.position.Store(mark.Position)
		d.sub.locked(func() { d.advance(mark) })
	}
	return d.recallEnds(ctx)
}

// advance notes a result that the loop will not get now, and returns how many it has not had, up to that one.
func (d *durable) advance(mark storedMark) (count uint64) {
	if mark.Run == "" {
		return 0
	}
	subject := string(d.StoreNames) + "." + mark.subject
	d.sub.ending.expect(splitSubject(subject).name)
	heard := d.history(subject)
	heard.lease = max(heard.lease, mark.Lease)
	at := heard.position(mark.Run, mark.Seq)
	count = max(mark.Seq+1, at.next) - at.next
	at.advance(mark.Seq)
	return count
}

// history takes a subject that began while the reader was away to be due from its start.
func (d *durable) history(subject string) *history {
	heard := d.sub.histories.of(subject)
	if d.hasLost && len(heard.runs) == 0 {
		heard.position("", 0)
	}
	return heard
}

// recallEnds learns of the streams that have ended before its place.
func (d *durable) recallEnds(ctx context.Context) error {
	if d.sub.ending == nil {
		return nil
	}
	for subject := range d.revisions {
		d.sub.ending.expect(splitSubject(string(d.StoreNames) + "." + subject).name)
	}
	for stream := range d.sub.ending.awaited {
		last, err := getLast(ctx, d.results, d.Result("events."+stream))
		if err != nil {
			return err
		}
		if last != nil && last.Sequence <= d.position.Load() {
			d.sub.noteEvent(d.live(last))
		}
	}
	return nil
}

// check holds its place against what the store keeps now.
func (d *durable) check(ctx context.Context) error {
	reconnects := d.conn.Stats().Reconnects
	first, last, err := d.extent(ctx)
	if err != nil {
		return err
	}
	// A store that has lost its end with the power, or was made anew, uses the positions again for later messages.
	position := min(d.position.Load(), last)
	for ; position >= first; position-- {
		stored, err := get(ctx, d.results, position, "")
		if err != nil {
			return err
		}
		if stored == nil || stored.Time.UnixNano() <= d.time {
			break
		}
	}
	if position > 0 && position+1 < first {
		if err := d.countRemoved(ctx, position, first); err != nil {
			return err
		}
	}
	d.position.Store(max(position, first-1))
	d.checked, d.reconnects = time.Now(), reconnects
	return nil
}

const removed = "the store had removed them, or could not take them"

// countRemoved counts the last results of runs that have ended, which leave no gap before a later one.
func (d *durable) countRemoved(ctx context.Context, position, first uint64) error {
	ends, err := d.readMarks(ctx, d.Ended(""))
	d.hasLost = true
	for _, end := range ends {
		if position < end.Position && end.Position < first && matchesAny(d.subjects, end.subject) {
			d.sub.locked(func() { d.sub.lose(d.advance(end), end.subject, removed) })
		}
	}
	return err
}

// finish writes the mark of the message that the program had last.
func (d *durable) finish(ctx context.Context) error {
	for mark := d.unfinished; d.unfinished != nil; {
		subject := d.Finished(d.name, mark.subject)
		revision, err := d.writeMark(ctx, subject, mark.Mark, d.revisions[mark.subject])
		if err != nil {
			return err
		}
		if revision != 0 {
			d.revisions[mark.subject], d.unfinished = revision, nil
			break
		}
		stored, err := getLast(ctx, d.marks, subject)
		if err != nil {
			return err
		}
		var other wire.Mark // or else it is our own, whose answer was lost, or an earlier one that a crash has left
		if stored != nil && json.Unmarshal(stored.Data, &other) == nil && other.Reader != d.id && other.Time >= mark.Time {
			return lasting{fmt.Errorf("another process has taken over the durable %s", d.name)}
		}
		d.revisions[mark.subject] = 0
		if stored != nil {
			d.revisions[mark.subject] = stored.Sequence
		}
	}
	return nil
}
