package pipeline

import (
	"cmp"
	"slices"
	"time"

	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/internal/words"
	"github.com/streamd-io/streamd/pipeline/meter"
)

// quietSource is the wait for a packet from which the source, and no output, is why nothing is published.
const quietSource = time.Second

// assess returns the stream as it is now, with its rates and its problem, but without the outputs' counts.
func (s *Stream) assess(now time.Time) status.Stream {
	f := findings{now: now, isFile: s.isFile.Load(), period: s.pulse.Period()}
	f.waited, f.isSilent = s.pulse.Silence(now)
	v := &s.vitals
	v.mutex.Lock()
	defer v.mutex.Unlock()
	report := v.shown
	if !report.IsOver() {
		report.Expectations, report.DroppedFPS = v.monitor.Verdicts(), v.history.DroppedFPS()
	}
	for _, o := range s.outputs {
		health := o.Health(now)
		if !health.HasFailed && !isOfThePresent(&health, &report, now) {
			health.Problem, health.Diagnosis = "", nil
		}
		report.Outputs = append(report.Outputs, health)
	}
	f.failure, f.hasTimedOut = v.failure, v.hasTimedOut
	f.judgeOutputs(&report)
	began := f.judgeStream(&report)
	if report.Problem != "" {
		report.SickSince = v.sickness.note(began, now).UnixNano()
	}
	return report
}

// isOfThePresent is false for an output's problem from before an outage, and for the wait for a first keyframe.
func isOfThePresent(output *status.Output, stream *status.Stream, now time.Time) bool {
	if output.Diagnosis != nil && output.Diagnosis.Code == string(diagnosis.DamagedFrames) {
		return stream.State == status.Playing && now.Sub(time.Unix(0, stream.Since)) >= meter.BlockageGrace
	}
	return stream.State == status.Playing || stream.State == status.Starting
}

// findings are what a stream is judged by, beside its report.
type findings struct {
	now         time.Time
	isFile      bool
	waited      time.Duration // for the source's next packet
	isSilent    bool
	period      time.Duration  // of the source's frames
	failure     diagnosis.Code // the last
	hasTimedOut bool           // in that
}

// judgeOutputs settles which outputs are stale, and takes the stream's rates from them. They come marked as stale if
// they are overdue, which a slow source excuses, and so does a file that waits for its readers.
func (f findings) judgeOutputs(report *status.Stream) {
	holdsFileUp := func(o status.Output) bool { return o.IsBlocked && !o.HasFailed }
	isExcused := f.waited >= quietSource && !f.isSilent || f.isFile && !slices.ContainsFunc(report.Outputs, holdsFileUp)
	hasStopped := report.State != status.Playing || f.isSilent
	var messages, ages float64
	for i := range report.Outputs {
		o := &report.Outputs[i]
		hasLatest := f.now.Sub(time.Unix(0, o.LastFrame)) < 2*f.period
		isStale := hasStopped || o.IsBlocked || o.Stale && !isExcused && !hasLatest
		if isStale {
			o.FPS, o.Age = 0, 0
		}
		messages, ages = messages+o.FPS, ages+o.FPS*o.Age
		o.Stale, o.FPS, o.Age = isStale && o.LastFrame != 0, status.Rounded(o.FPS), status.Rounded(o.Age)
		report.FPS, report.LastFrame = max(report.FPS, o.FPS), max(report.LastFrame, o.LastFrame)
	}
	if messages > 0 {
		report.Age = status.Rounded(ages / messages)
	}
}

// judgeStream gives a report its health and the problem that lies nearest the source. It returns when that began.
func (f findings) judgeStream(report *status.Stream) (began time.Time) {
	output := slices.IndexFunc(report.Outputs, func(o status.Output) bool { return o.Problem != "" })
	breach := slices.IndexFunc(report.Expectations, func(e status.Expectation) bool { return e.Breach != "" })
	switch {
	case report.State == status.Ended:
	case report.State == status.Failed:
		report.Problem = status.StoppedBecause + report.LastFailure.Cause
		report.Diagnosis, began = diagnosis.OfStopped(f.failure.Explain().NextStep), time.Unix(0, report.Since)
	case report.State == status.Reconnecting && (f.hasTimedOut || !f.isSilent): // or else that cause has passed
		report.Problem, report.Diagnosis = report.LastFailure.Cause, f.failure.Explain()
		began = time.Unix(0, report.Since)
	case f.isSilent:
		report.Problem = "no video for " + words.Duration(f.waited)
		if report.State != status.Playing {
			report.Problem += ", since connecting began"
		}
		report.Diagnosis, began = diagnosis.Silent.Explain(), f.now.Add(-f.waited)
	case output >= 0:
		o := &report.Outputs[output]
		report.Problem, report.Diagnosis, began = o.Problem, o.Diagnosis, cmp.Or(o.ProblemSince, f.now)
		if o.Name != "" {
			report.Problem = o.Name + ": " + o.Problem
		}
	case breach >= 0:
		e := &report.Expectations[breach]
		report.Problem, report.Diagnosis, began = e.Breach, e.Diagnosis, time.Unix(0, e.Since)
	}
	report.Health = report.JudgeHealth()
	return began
}

// Status returns the stream's state and counts. Its subjects have no prefix.
func (s *Stream) Status() status.Stream {
	report := s.assess(time.Now())
	var failure diagnosis.Code
	s.vitals.update(func() { report.History, failure = s.vitals.history.Counts(), s.vitals.failure })
	report.Name, report.Source = s.settings.Name, s.settings.Location.String()
	report.Run, report.Received, report.Asleep = s.run, s.received.Load(), s.isAsleep.Load()
	for i, o := range s.outputs {
		output := &report.Outputs[i]
		o.AddCounts(output)
		output.Lines, output.Areas = o.Meter.Zones(o.Pipeline.Outlines(), &report)
	}
	if report.State == status.Failed && failure == diagnosis.MissingFile && s.file.isThere(s.settings.Location.Path) {
		report.Problem = "it has stopped for good, because its file was missing at the time"
		report.Diagnosis = diagnosis.OfStopped("The file is there now.")
	}
	return report
}
