package chain

import (
	"cmp"
	"errors"
	"time"

	"github.com/streamd-io/streamd/internal/diagnosis"
	"github.com/streamd-io/streamd/internal/natsconn"
	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/status"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/pipeline/meter"
)

// modelError is an error that a model has raised, as opposed to a reply of the wrong form.
type modelError string

func (e modelError) Error() string { return string(e) }

func (modelError) Is(target error) bool { return target == model.ErrBadReply }

// CodeOf names the cause of an output's failure.
func CodeOf(err error) diagnosis.Code {
	switch {
	case errors.Is(err, plan.ErrDeviceLost):
		return diagnosis.DeviceLost
	case errors.Is(err, natsconn.ErrRefused):
		return diagnosis.NATSPermission
	case errors.Is(err, wire.ErrUnavailable):
		return diagnosis.NoNATS
	case errors.Is(err, model.ErrNoAnswer):
		return diagnosis.NoDetector
	case errors.As(err, new(modelError)):
		return diagnosis.ModelError
	case errors.Is(err, model.ErrBadReply):
		return diagnosis.BadReply
	default:
		return diagnosis.PipelineError
	}
}

// explain tells the meters of an item's frames what is in their way.
func (it *item) explain(err error, text string) {
	for _, each := range it.frames() {
		each.output.Meter.Explain(reasonFor(err), meter.Explanation{Code: CodeOf(err), Text: text})
	}
}

// passwords returns those of the sources of an item's frames.
func (it *item) passwords() (passwords []string) {
	for _, each := range it.frames() {
		passwords = append(passwords, each.output.owner.Settings.Passwords()...)
	}
	return passwords
}

// expectIntervals tells the meter how often the config has frames and messages come, where it says.
func (o *Output) expectIntervals() {
	if o.FPS == nil {
		return
	}
	const longest = 365 * 24 * time.Hour
	frame := 1 / *o.FPS
	message := frame
	if o.Motion != nil {
		message = 0
	} else if o.Clip != nil {
		message = min(frame*float64(o.Clip.Step), longest.Seconds())
	}
	o.Meter.ExpectEvery(time.Duration(frame*float64(time.Second)), time.Duration(message*float64(time.Second)))
}

// Health returns its name, its rates and its problem. It is cheap enough to be asked for all the time.
func (o *Output) Health(now time.Time) status.Output {
	health := o.Meter.Health(now)
	health.Name = o.Label()
	pool, refusal := o.pool, o.refusal.Load()
	if o.member != nil {
		pool, refusal = o.member.batch.pool, cmp.Or(refusal, o.member.batch.refusal.Load())
	}
	if err := o.Err(); err != nil {
		health.Problem, health.Diagnosis = err.Error(), CodeOf(err).Explain()
		health.Diagnosis.NextStep += " " + diagnosis.RestartOutput
		health.HasFailed = true
	} else if refusal != nil {
		health.Problem, health.Diagnosis = "no frame gets through: "+*refusal, diagnosis.NATSPermission.Explain()
	}
	health.IsBlocked = health.Problem != ""
	if err := pool.Problem(); err != nil && !health.IsBlocked {
		health.Problem, health.Diagnosis = err.Error(), diagnosis.NoSharedMemory.Explain()
	}
	if health.Problem != "" {
		health.Problem = secret.Hide(health.Problem)
	}
	return health
}

// AddCounts completes its Health with its counts and its plan. The subject has no prefix.
func (o *Output) AddCounts(report *status.Output) {
	choices := []meter.Reason{meter.FPS}
	if o.owner.Settings.KeyframesOnly {
		choices = append(choices, meter.Keyframes)
	}
	if o.Motion != nil {
		choices = append(choices, meter.Motion)
	}
	if o.Clip != nil {
		choices = append(choices, meter.Clip)
	}
	o.Meter.AddCounts(report, choices...)
	report.Subject = o.route.Subject
	if o.Pipeline.MayLeaveOutBoxes() {
		report.BoxesLeftOut = o.Meter.BoxesLeftOut()
	}
	if o.mailbox.isFull() {
		report.Waiting = 1
	}
	report.UnderWay = max(int(o.pending.Load())-report.Waiting, 0)
	if bound := o.passes.bound.Load(); bound != nil {
		report.Plan = o.Describe(bound)
	}
}
