package chain

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/model"
	"github.com/streamd-io/streamd/pipeline/meter"
	"github.com/streamd-io/streamd/pipeline/settings"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/sink/flow"
	"github.com/streamd-io/streamd/sink/store"
	"github.com/streamd-io/streamd/stages"
)

// Sink takes the finished messages of any number of streams. It may keep a body only by holding it.
type Sink interface {
	Send(sink.Route, wire.Message) error
}

// Options is what chains need beside their settings.
type Options struct {
	Executor     plan.Executor
	Sink         Sink
	Flows        *flow.Control
	Store        *store.Writer // that keeps the results too, if any does
	Models       model.Opener
	SharedMemory sink.SharedMemory
	// Export makes the run repeatable: unpaced, lossless, one lap or connection, and no wall clock in messages.
	Export bool
	// Limit ends each output after this many messages, unless it is 0.
	Limit uint64
	// Patience is how long a file's frame is sent again while its model answers nobody, or only others,
	// or while the server refuses it. It is a minute if zero.
	Patience time.Duration
	// MaxHoldUp is how long a camera's frame may wait behind a message that NATS is slow to take. It is a second if zero.
	MaxHoldUp time.Duration
}

// NewRun returns the name for one life of a stream or a batch. Exports have none.
func (o *Options) NewRun() string {
	if o.Export {
		return ""
	}
	id := make([]byte, 8)
	rand.Read(id)
	return hex.EncodeToString(id)
}

// Builder makes the chains of outputs, and runs the batches that they feed.
type Builder struct {
	options  Options
	batching sync.WaitGroup

	mutex      sync.Mutex
	batches    map[string]*batch   // that an output can still join, by fingerprint
	backlogs   map[string]*backlog // by the models
	isPrepared bool                // the folder of shared memory has been cleared of dead daemons' files
	// These are of the outputs that are being built.
	fresh []*batch
	needs map[*sink.Pool]*sink.Extent // of shared memory, or nil if that depends on the frame
}

// NewBuilder returns one that has no outputs yet.
func NewBuilder(options Options) *Builder {
	options.Patience = cmp.Or(options.Patience, time.Minute)
	options.MaxHoldUp = cmp.Or(options.MaxHoldUp, time.Second)
	return &Builder{options: options, batches: map[string]*batch{}, backlogs: map[string]*backlog{}}
}

// Build returns the outputs of each stream, which must all be started. With reserve it takes their shared memory
// now, and builds none if there is too little.
func (b *Builder) Build(owners []*Owner, reserve bool) ([][]*Output, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.needs = map[*sink.Pool]*sink.Extent{}
	defer func() { b.fresh, b.needs = nil, nil }()
	outputs := make([][]*Output, len(owners))
	for i, owner := range owners {
		for _, keys := range owner.Settings.Outputs {
			outputs[i] = append(outputs[i], b.newOutput(owner, keys))
		}
	}
	if err := b.prepareMemory(reserve); err != nil {
		return nil, err
	}
	for _, fresh := range b.fresh {
		b.batching.Go(func() {
			defer fresh.pool.Close()
			defer fresh.readers.Close()
			defer fresh.close()
			fresh.carry(fresh.gather, fresh.part)
			fresh.readers.Drain(fresh.lastChance) // a closed flow hears no reports, which its members wait for
		})
	}
	return outputs, nil
}

// Wait returns once the batches have ended, which they do after their members.
func (b *Builder) Wait() { b.batching.Wait() }

func (b *Builder) newOutput(owner *Owner, keys settings.Output) *Output {
	log := slog.With("stream", owner.Settings.Name)
	if keys.Label() != "" {
		log = log.With("output", keys.Label())
	}
	o := &Output{Output: keys, Meter: meter.New(log), owner: owner, mailbox: newMailbox()}
	o.chain = chain{Options: &b.options, log: log, run: owner.Run, route: owner.Settings.Route(keys)}
	o.Levels = sync.OnceValues(keys.Pipeline.Levels)
	o.failedAt.Store(math.MaxInt64)
	o.cutAt.Store(math.MaxInt64)
	o.warnings.Interval = time.Minute
	o.expectIntervals()
	if keys.Motion != nil {
		o.gate = &gate{output: o}
		o.filters = append(o.filters, node{work: o.gate.judge})
	}
	if keys.Batch == nil {
		o.pool = b.newPool(keys.Transport, keys.Pipeline, keys.Clip, 0, log)
	} else {
		o.member = b.enrol(o)
		o.pool = o.member.batch.pool.Beside() // for snapshots, since its images are made in the batch
	}
	o.passes = newPasses(o)
	o.maker = o.passes
	if keys.Clip != nil {
		o.clips = newClips(o.passes)
		o.maker = o.clips
		o.filters = []node{{work: o.clips.gather}} // which asks the gate itself
	}
	o.nodes = o.maker.nodes()
	o.depth = cap(o.passes.jobs)
	later := keys.Pipeline.Later
	o.releaseFrameUnlessIn(later)
	if keys.Batch == nil {
		o.backlog = b.backlogOf(keys.Pipeline.Models())
	} else {
		o.depth = keys.Batch.Size*o.member.batch.depth + 1
		o.nodes = append(o.nodes,
			node{work: (*item).join, inline: true, always: true}, node{work: (*item).await, always: true})
		later = later[min(len(later), 1):] // the batch runs the model
	}
	for i, stage := range later {
		switch kind := stage.Later.(type) {
		case stages.Processor:
			o.addProcessor(stage.Name, kind)
		case stages.Encoder:
			o.addEncoder(stage.Name, kind)
		case stages.Branch:
			o.addBranch(stage.Name, kind)
		default:
			o.addInference(later[i:])
		}
		o.releaseFrameUnlessIn(later[i+1:])
	}
	switch {
	case !keys.Pipeline.EndsInImage():
		o.addPublisher(&publisher{encode: o.encodeResults})
	case keys.Batch == nil:
		// Sending a reference costs no more than waking a goroutine for it. A GPU's last link must not wait for that.
		_, onGPU := o.Executor.GPU()
		o.addPublisher(&publisher{encode: o.seal, inline: o.pool.Slots() > 0 && !onGPU})
		// The last frame stays in a slot for viewers. A burst that overflowed the rest would take fresh memory, and
		// so slow a busy host further.
		if slots := o.pool.Slots(); slots > 0 {
			o.depth = min(o.depth, max(slots-1, 1))
		}
	}
	o.slots = make(chan struct{}, o.depth)
	return o
}

// newBatch takes the clip of its first member, if that has one.
func (b *Builder) newBatch(keys *settings.Batch, clip *plan.Clip) *batch {
	made := &batch{Batch: keys, complete: make(chan struct{})}
	log := slog.With("batch", keys.Name)
	made.chain = chain{Options: &b.options, log: log, run: b.options.NewRun(), route: keys.Route()}
	ctx, abandon := context.WithCancel(context.Background())
	made.setContext(ctx)
	made.abandon = abandon
	made.pool = b.newPool(keys.Transport, keys.Pipeline, clip, keys.Size, log)
	made.depth = 2 // one is filled while one is sent
	made.nodes = []node{{work: made.assemble, always: true}}
	if keys.Pipeline.EndsInImage() {
		made.addPublisher(&publisher{encode: made.seal, repack: made.repack})
	} else {
		made.addInference(keys.Pipeline.Later)
	}
	made.slots = make(chan struct{}, made.depth)
	b.fresh = append(b.fresh, made)
	return made
}

// releaseFrameUnlessIn gives the frame back to the decoder here, if none of the stages that follow needs its pixels.
func (c *chain) releaseFrameUnlessIn(following []stages.Named) {
	takesFrame := func(stage stages.Named) bool {
		takes, _ := stage.Signature()
		return takes&stages.Frame != 0
	}
	if !slices.ContainsFunc(following, takesFrame) {
		c.nodes = append(c.nodes, node{work: (*item).releaseFrame, inline: true, always: true})
	}
}

func (o *Output) addProcessor(name string, stage stages.Processor) {
	process := stage.Start(o.Executor)
	o.nodes = append(o.nodes, node{link: name, work: func(it *item) error {
		return o.try(it, func() error { return process(&it.Item) })
	}})
}

// addInference adds the nodes for the first of the stages.
func (c *chain) addInference(later []stages.Named) {
	n := c.newInference(later)
	c.model, c.depth = n.model, n.inFlight
	c.nodes = append(c.nodes, n.nodes()...)
}

func (c *chain) addPublisher(p *publisher) {
	p.chain = c
	c.readers = c.Flows.Open(c.route.Subject, c.log)
	c.nodes = append(c.nodes, node{work: p.timedPublish, inline: p.inline})
}
