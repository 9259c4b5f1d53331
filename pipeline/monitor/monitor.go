// Package monitor holds a stream to what its config expects of it. It is not for other programs.
package monitor

import (
	"cmp"
	"fmt"
	"time"

	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/internal/words"
	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/pipeline/settings"
)

// The keys of expect, in the order in which they are shown.
const (
	minFPS = iota
	maxAge
	maxFrozen
	maxBlack
)

// Monitor judges one stream. It has no clock or lock of its own.
type Monitor struct {
	expect   settings.Expect
	outputs  []outputWatch
	began    time.Time
	verdicts [4]status.Expectation

	still                        *Glance // the first of those that have been alike
	stillSince, blackSince, seen time.Time
}

// New returns the monitor of a stream that has not begun.
func New(stream *settings.Stream) *Monitor {
	m := &Monitor{expect: stream.Expect}
	m.verdicts = [...]status.Expectation{
		minFPS: {Key: "min_fps"}, maxAge: {Key: "max_age"}, maxFrozen: {Key: "max_frozen"}, maxBlack: {Key: "max_black"},
	}
	for _, output := range stream.Outputs {
		m.outputs = append(m.outputs, outputWatch{Output: output})
	}
	return m
}

// Expect changes what is expected, and forgets what was measured for a key that was not.
func (m *Monitor) Expect(expect settings.Expect) {
	if !m.WantsPictures() {
		m.still, m.stillSince, m.blackSince = nil, time.Time{}, time.Time{}
	}
	for i := range m.outputs {
		if o := &m.outputs[i]; m.expect.MinFPS == nil {
			o.rates, o.tooSlow = nil, breach{}
		}
		if o := &m.outputs[i]; m.expect.MaxAge == nil {
			o.ages, o.tooOld = nil, breach{}
		}
	}
	m.expect = expect
}

// WantsPictures reports whether See has a use.
func (m *Monitor) WantsPictures() bool { return m.expect.MaxFrozen != nil || m.expect.MaxBlack != nil }

// See takes a glance at a new frame.
func (m *Monitor) See(glance *Glance, now time.Time) {
	isBlack := glance.isBlack()
	m.seen = now
	if isBlack {
		m.blackSince = cmp.Or(m.blackSince, now)
	} else {
		m.blackSince = time.Time{}
	}
	// Black is still too, and has its own limit if there is one.
	if m.still == nil || glance.differsFrom(m.still) || isBlack && m.expect.MaxBlack != nil {
		m.still, m.stillSince = glance, now
	}
}

// Resume is told of the end of an outage, which neither counts as frozen or black nor ends that.
func (m *Monitor) Resume(now time.Time) {
	for _, since := range []*time.Time{&m.stillSince, &m.blackSince} {
		if !since.IsZero() {
			*since = since.Add(now.Sub(m.seen))
		}
	}
	m.seen = now
}

// Judge is called about twice a second with each output's flow. It returns the breaches that have begun or ended.
func (m *Monitor) Judge(now time.Time, flows []meter.Flow) (changed []status.Expectation) {
	m.began = cmp.Or(m.began, now)
	for key, found := range m.breaches(now, flows) {
		verdict := &m.verdicts[key]
		was := verdict.Breach
		verdict.Breach, verdict.Diagnosis = found.text, nil
		if found.text != "" {
			verdict.Diagnosis = found.code.Explain()
		}
		switch {
		case was == "" && found.text != "":
			verdict.Since = now.UnixNano()
			verdict.Breaches++
			changed = append(changed, *verdict)
		case was != "" && found.text == "":
			changed = append(changed, *verdict)
			verdict.Since = 0
		}
	}
	return changed
}

func (m *Monitor) breaches(now time.Time, flows []meter.Flow) (found [4]breach) {
	for i := range m.outputs {
		o, at := &m.outputs[i], mark{flows[i], now}
		if least := m.expect.MinFPS; least != nil {
			found[minFPS] = cmp.Or(found[minFPS], o.judgeRate(at, *least))
		}
		if most := m.expect.MaxAge; most != nil {
			found[maxAge] = cmp.Or(found[maxAge], o.judgeAge(at, m.began, *most))
		}
	}
	lasting := func(what string, code diagnosis.Code, since time.Time, most *time.Duration) breach {
		if most == nil || since.IsZero() || m.seen.Sub(since) <= *most {
			return breach{}
		}
		const text = "the picture has been %s for %s, over the %s expected"
		return breach{fmt.Sprintf(text, what, words.Duration(m.seen.Sub(since)), words.Limit(*most)), code}
	}
	found[maxFrozen] = lasting("frozen", diagnosis.Frozen, m.stillSince, m.expect.MaxFrozen)
	found[maxBlack] = lasting("black", diagnosis.Black, m.blackSince, m.expect.MaxBlack)
	return found
}

// Verdicts returns one for each key that is set.
func (m *Monitor) Verdicts() (verdicts []status.Expectation) {
	add := func(key int, limit any, text string) {
		verdict := m.verdicts[key]
		verdict.Limit, verdict.LimitText = fmt.Sprint(limit), text
		verdicts = append(verdicts, verdict)
	}
	e := &m.expect
	if e.MinFPS != nil {
		add(minFPS, *e.MinFPS, fmt.Sprint(*e.MinFPS, " fps"))
	}
	for key, limit := range [...]*time.Duration{maxAge: e.MaxAge, maxFrozen: e.MaxFrozen, maxBlack: e.MaxBlack} {
		if limit != nil {
			add(key, *limit, words.Limit(*limit))
		}
	}
	return verdicts
}
