// Package onnx runs models in the daemon, with ONNX Runtime. It is not for other programs.
package onnx

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/model"
)

const (
	auto     = "auto"
	cpu      = "cpu"
	cuda     = "cuda"
	tensorRT = "tensorrt"
	openVINO = "openvino"

	// maxUsualThreads is where small models stop gaining from more.
	maxUsualThreads = 4
	maxFailures     = 50
)

// Runtime has the sessions of a process. Its zero value is ready, and loads the library once it has a model.
type Runtime struct {
	// Executor, if there is one, says which GPU to use. Its context must be there before ONNX Runtime's.
	Executor plan.Executor
	// Repeatable runs each request by itself, since a row's last bits may depend on the size of its batch.
	Repeatable bool

	mutex    sync.Mutex
	sessions map[key]*session
}

// LoadError has a line for each model that cannot be used, which starts with its place in the config.
type LoadError struct{ error }

// key is the same for the models that share a session.
type key struct {
	digest, provider string
	threads          int
}

func keyOf(m plan.Model) key { return key{m.File.Digest, m.Provider, m.Threads} }

// Load makes the sessions that some outputs need, or none of them. It keeps them at least until release is called.
// It is given a model once for each output that uses it, and passes over those in other processes.
func (r *Runtime) Load(models []plan.Model) (release func(), err error) {
	users := map[key]int{}
	for _, m := range models {
		if m.File != nil {
			users[keyOf(m)]++
		}
	}
	held, failures := map[key]*session{}, map[string]bool{} // streams share pipelines, and so their places
	for _, m := range models {
		if m.File == nil {
			continue
		}
		var failure error
		s, isTried := held[keyOf(m)]
		if !isTried {
			s, failure = r.hold(m, users[keyOf(m)])
			held[keyOf(m)] = s
		}
		if s != nil && m.Trial != nil {
			failure = s.try(m.Trial)
		}
		if failure != nil && !failures[m.Place] && len(failures) < maxFailures {
			failures[m.Place] = true
			err = errors.Join(err, fmt.Errorf("%s: onnx: %w", m.Place, failure))
		}
	}
	maps.DeleteFunc(held, func(_ key, s *session) bool { return s == nil })
	release = func() {
		for _, s := range held {
			r.release(s)
		}
	}
	if err != nil {
		release()
		return nil, LoadError{err}
	}
	return release, nil
}

// Opener returns the way to all models. Those in other processes are left to remote.
func (r *Runtime) Opener(remote model.Opener) model.Opener {
	return func(m plan.Model) model.Model {
		if m.File == nil {
			return remote(m)
		}
		s, err := r.hold(m, 1)
		if err != nil {
			return broken{err}
		}
		return &caller{queue: s.queue, close: sync.OnceFunc(func() { r.release(s) })}
	}
}

func (r *Runtime) hold(m plan.Model, users int) (*session, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	s := r.sessions[keyOf(m)]
	if s == nil {
		var err error
		if s, err = r.open(m, users); err != nil {
			return nil, err
		}
		returnMemory()
		if r.sessions == nil {
			r.sessions = map[key]*session{}
		}
		r.sessions[s.key] = s
	}
	s.holders++
	return s, nil
}

func (r *Runtime) release(s *session) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	s.holders--
	if s.holders == 0 {
		delete(r.sessions, s.key)
		destroy(s.native)
		returnMemory()
	}
}

func (r *Runtime) open(m plan.Model, users int) (*session, error) {
	if err := loadLibrary(); err != nil {
		return nil, err
	}
	content, err := m.File.Content()
	if err != nil {
		return nil, err
	}
	cores := runtime.GOMAXPROCS(0)
	s := &session{key: keyOf(m), file: m.File, threads: m.Threads, buffers: make([]sync.Pool, len(m.File.Outputs))}
	s.keepsRows.Store(m.File.KeepsRows())
	if s.threads == 0 {
		// Runs side by side cost less than threads that share one, so those only get cores that would be idle.
		s.threads = min(max(cores/(2*users), 1), maxUsualThreads)
	}
	if err := r.connect(s, content, m.Provider); err != nil {
		return nil, err
	}
	// Each run has a thread of its own, and all share the session's others.
	workers := max(cores-s.threads+1, 1)
	if s.isOnGPU() {
		workers = 2 // one copies while one computes
	}
	s.queue = &queue{runner: s, workers: workers, joins: !r.Repeatable, provider: s.provider}
	if r.Executor != nil {
		slog.Info("loaded a model", "file", filepath.Base(m.File.Path), "provider", s.provider, "threads", s.threads)
	}
	return s, nil
}

func (r *Runtime) connect(s *session, content []byte, provider string) error {
	gpu, hasGPU := 0, false
	if r.Executor != nil {
		gpu, hasGPU = r.Executor.GPU()
	}
	if provider != auto {
		return s.connect(content, provider, gpu)
	}
	whyNotCUDA := s.connect(content, cuda, gpu)
	if whyNotCUDA == nil {
		return nil
	}
	err := s.connect(content, cpu, gpu)
	if err == nil && hasGPU {
		slog.Warn("the stages run on a GPU, but a model runs on the CPU", "cause", whyNotCUDA)
	}
	return err
}
