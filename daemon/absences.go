package daemon

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/streamd-io/streamd/daemon/cluster"
	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/pipeline/settings"
)

// absences has the times of the streams that no node reports, as far as this one has seen. The zero value is ready.
type absences struct {
	mutex sync.Mutex
	known map[string]absence
}

type absence struct{ since, seen time.Time }

// note takes a stream that is absent now, and returns since when.
func (a *absences) note(stream string, now time.Time) time.Time {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.known == nil {
		a.known = map[string]absence{}
	}
	a.known[stream] = absence{cmp.Or(a.known[stream].since, now), now}
	return a.known[stream].since
}

// forget drops those that have been back for long.
func (a *absences) forget(now time.Time) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	maps.DeleteFunc(a.known, func(_ string, last absence) bool { return now.Sub(last.seen) >= status.LastingRecovery })
}

// timeAbsences notes the streams that have no node or a silent one, so that their times need no open page.
func (d *daemon) timeAbsences() {
	if d.member == nil {
		return
	}
	view, now := d.member.View(), time.Now()
	for _, stream := range d.settings.Load().Streams {
		if view.Nodes[view.Owners[stream.Name]].Config == "" {
			d.absences.note(stream.Name, now)
		}
	}
	d.absences.forget(now)
}

// placeholder stands in for a stream that no node has reported.
func (d *daemon) placeholder(name, node, state string, found status.Finding) status.Stream {
	s := status.Stream{Name: name, Node: node, State: state, History: status.NewHistory()}
	s.Problem, s.Diagnosis = found.Problem, found.Diagnosis
	s.Health = s.JudgeHealth()
	if s.Problem != "" {
		s.SickSince = d.absences.note(name, time.Now()).UnixNano()
	}
	return s
}

// unreported says why none has. A stream is offered if some node's config and labels let it run there.
func (d *daemon) unreported(stream *settings.Stream, view cluster.View, isOffered bool) status.Stream {
	state, found := status.Unassigned, diagnosis.Unassigned.Of("no node has taken it yet")
	owner, isOwned := view.Owners[stream.Name]
	switch {
	case isOwned:
		state, found = status.Starting, status.Finding{}
	case view.StoreErr != nil:
		found = codeOfStore(view.StoreErr).Of(view.StoreErr.Error())
	case view.Joined && !isOffered:
		found = cmp.Or(wantOfLabels(stream), found)
	}
	missing := d.placeholder(stream.Name, view.Nodes[owner].Name, state, found)
	missing.Source = stream.Location.String()
	return missing
}

// wantOfLabels is the problem of a stream that no node may run, unless it needs no labels.
func wantOfLabels(stream *settings.Stream) status.Finding {
	const ofBatch = "no node has all the labels that it and the rest of its batch require"
	own := strings.Join(stream.Requires, ", ")
	isInBatch := slices.ContainsFunc(stream.Outputs, func(o settings.Output) bool { return o.Batch != nil })
	switch {
	case isInBatch && own != "":
		return diagnosis.NoLabels.Of(ofBatch + "; it requires " + own)
	case isInBatch:
		return diagnosis.NoLabels.Of(ofBatch)
	case own != "":
		return diagnosis.NoLabels.Of("no node has all of its labels: it requires " + own)
	default:
		return status.Finding{}
	}
}
