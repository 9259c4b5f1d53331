package daemon

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/internal/wire"
)

// adviceInterval is also how long a problem must last to be worth a next step in the log.
const adviceInterval = 2 * time.Second

// obstacle is why the daemon cannot do its work, if it cannot. It leaves the store out once the node has joined,
// since streams play on without it.
func (d *daemon) obstacle() status.Finding {
	switch {
	case d.working.Err() != nil:
		return diagnosis.Stopping.Of("it is stopping")
	case !d.link.Connected():
		return diagnosis.NoNATS.Of("NATS is unreachable")
	case d.member != nil && !d.member.View().Joined:
		return diagnosis.NotJoined.Of("it has not joined its cluster")
	default:
		return status.Finding{}
	}
}

// problems returns what is wrong with this node.
func (d *daemon) problems(cfg *loadedConfig) (problems []status.Finding) {
	add := func(code diagnosis.Code, problem string) { problems = append(problems, code.Of(problem)) }
	if found := d.obstacle(); found.Problem != "" {
		problems = append(problems, found)
	}
	problems = append(problems, d.link.Problems()...)
	if len(cfg.mistakes) > 0 {
		problem := "the config file is bad, and the last good one is in force: " + cfg.mistakes[0]
		if more := len(cfg.mistakes) - 1; more > 0 {
			problem += fmt.Sprintf(" (and %d more)", more)
		}
		add(diagnosis.BadConfig, problem)
	}
	if cfg.needRestart != nil {
		const problem = "these keys have changed, and apply only after a restart: "
		add(diagnosis.NeedsRestart, problem+strings.Join(cfg.needRestart, ", "))
	}
	if err := d.link.Store.Status().Problem; err != nil {
		add(diagnosis.NoStore, "the store cannot be written: "+secret.Hide(err.Error()))
	}
	if d.member == nil {
		return problems
	}
	view := d.member.View()
	if view.StoreErr != nil {
		add(codeOfStore(view.StoreErr), "no stream can move: "+view.StoreErr.Error())
	}
	if view.Unheard != nil {
		const problem = "a route or a permission of NATS is missing, so it hears only through JetStream from: "
		add(diagnosis.UnheardNode, problem+strings.Join(view.Unheard, ", "))
	}
	return problems
}

// codeOfStore names why the cluster's store fails. JetStream is not to blame while the whole server is away.
func codeOfStore(err error) diagnosis.Code {
	if errors.Is(err, wire.ErrUnavailable) {
		return diagnosis.NoNATS
	}
	return diagnosis.NoJetStream
}

// watchProblems says once what to do about each problem of this node that lasts, and times the streams that no node
// runs, until the daemon stops.
func (d *daemon) watchProblems() {
	var seen map[string]int // how often in a row, by code
	for ticks := time.Tick(adviceInterval); ; {
		d.timeAbsences()
		select {
		case <-ticks:
		case <-d.working.Done():
			return
		}
		before := seen
		seen = map[string]int{}
		for _, found := range d.problems(d.settings.Load()) {
			code := found.Diagnosis.Code
			if seen[code] == 0 && before[code] == 1 {
				slog.Warn(diagnosis.LogMessage, diagnosis.LogDetails(found.Diagnosis)...)
			}
			seen[code] = before[code] + 1
		}
	}
}
