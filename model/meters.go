package model

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/status"
)

// rollInterval is how often workers are called, so that idle ones are counted and dead ones are not.
const rollInterval = 3 * time.Second

// Staffed is a Model that knows its workers.
type Staffed interface {
	// Describe fills in what it knows of them.
	Describe(*status.Model)
	// Workers returns how many there are, or 0 if they cannot all be counted.
	Workers() int
}

// Meters measures each model that is in use. Its zero value is ready.
type Meters struct {
	mutex  sync.Mutex
	meters map[string]*meter // by FullName
}

// FullName tells a model from every other.
func FullName(keys plan.Model) string {
	if keys.File == nil {
		return keys.Subject
	}
	name := keys.File.Path + " on " + cmp.Or(keys.Provider, "auto")
	if keys.Threads > 0 {
		name += fmt.Sprintf(" with threads: %d", keys.Threads)
	}
	return name
}

// Measure returns the same way to models, with a meter on each.
func (ms *Meters) Measure(open Opener) Opener {
	return func(keys plan.Model) Model {
		opened, name := open(keys), FullName(keys)
		ms.mutex.Lock()
		defer ms.mutex.Unlock()
		m := ms.meters[name]
		if m == nil {
			m = &meter{unused: make(chan struct{})}
			if ms.meters == nil {
				ms.meters = map[string]*meter{}
			}
			ms.meters[name] = m
			if remote, is := opened.(*caller); is {
				go remote.callRoll(m.unused)
			}
		}
		m.users++
		m.latest = opened // a changed file has another session
		release := sync.OnceFunc(func() { ms.release(name) })
		user := &measured{Model: opened, meter: m, inFlight: keys.InFlight, close: release}
		user.staffed, _ = opened.(Staffed)
		return user
	}
}

func (ms *Meters) release(name string) {
	ms.mutex.Lock()
	defer ms.mutex.Unlock()
	m := ms.meters[name]
	m.users--
	if m.users == 0 {
		close(m.unused)
		delete(ms.meters, name)
	}
}

// Read returns the state of the model with a FullName, if it is in use. Its last error shows none of the secrets.
func (ms *Meters) Read(name string, secrets ...string) (report status.Model, isInUse bool) {
	ms.mutex.Lock()
	defer ms.mutex.Unlock()
	m := ms.meters[name]
	if m == nil {
		return report, false
	}
	report = m.read(time.Now(), secrets)
	if staffed, is := m.latest.(Staffed); is {
		staffed.Describe(&report)
	}
	return report, true
}
