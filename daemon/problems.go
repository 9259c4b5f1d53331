package daemon

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/pipeline/settings"
)

// adviceInterval is also how long a problem must last to be worth a next step in the log.
const adviceInterval = 2 * time.Second

// problems returns what is wrong with this node, in sentences that diagnosis.OfSentence knows.
func (d *daemon) problems(cfg *loadedConfig) (problems []string) {
	if cause := d.NotReady(); cause != "" {
		problems = append(problems, cause)
	}
	problems = append(problems, d.link.Problems()...)
	if len(cfg.mistakes) > 0 {
		problem := "the config file is bad, and the last good one is in force: " + cfg.mistakes[0]
		if more := len(cfg.mistakes) - 1; more > 0 {
			problem += fmt.Sprintf(" (and %d more)", more)
		}
		problems = append(problems, problem)
	}
	if cfg.needRestart != nil {
		const problem = "these keys have changed, and apply only after a restart: "
		problems = append(problems, problem+strings.Join(cfg.needRestart, ", "))
	}
	if err := d.link.Store.Status().Problem; err != nil {
		problems = append(problems, "the store cannot be written: "+secret.Hide(err.Error()))
	}
	if d.member == nil {
		return problems
	}
	view := d.member.View()
	if view.StoreErr != nil {
		problems = append(problems, "no stream can move: "+view.StoreErr.Error())
	}
	if view.Unheard != nil {
		const problem = "a route or a permission of NATS is missing, so it hears only through JetStream from: "
		problems = append(problems, problem+strings.Join(view.Unheard, ", "))
	}
	return problems
}

// logNextSteps says once what to do about each problem of this node that lasts, until the daemon stops.
func (d *daemon) logNextSteps() {
	var seen map[diagnosis.Code]int // how often in a row
	for ticks := time.Tick(adviceInterval); ; {
		select {
		case <-ticks:
		case <-d.working.Done():
			return
		}
		before := seen
		seen = map[diagnosis.Code]int{}
		for _, problem := range d.problems(d.settings.Load()) {
			code := diagnosis.OfSentence(problem)
			if seen[code] == 0 && before[code] == 1 {
				slog.Warn(diagnosis.LogMessage, diagnosis.LogDetails(code.Explain())...)
			}
			seen[code] = before[code] + 1
		}
	}
}

// wantOfLabels is the problem of a stream that no node may run.
func wantOfLabels(stream *settings.Stream) string {
	own := strings.Join(stream.Requires, ", ")
	if !slices.ContainsFunc(stream.Outputs, func(o settings.Output) bool { return o.Batch != nil }) {
		return "no node has all of its labels: it requires " + own
	}
	problem := "no node has all the labels that it and the rest of its batch require"
	if own != "" {
		problem += "; it requires " + own
	}
	return problem
}
