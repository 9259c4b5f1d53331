package pipeline

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/pipeline/chain"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
)

// inspector is an executor and a sink. It makes each tensor a second time in fresh memory, and compares what is sent.
type inspector struct {
	plan.Executor
	t         *testing.T
	failEvery int

	mutex                      sync.Mutex
	fresh                      map[*byte][]byte // by where the tensor was made
	jobs, padded, rows, copied int
	indexes                    map[string][]int64
}

func (i *inspector) Chain(steps int) ([]plan.Link, int) {
	links, depth := i.Executor.Chain(steps)
	return []plan.Link{func(job *plan.Job) error {
		again := &plan.Job{Plan: job.Plan, In: job.In, Out: make([]byte, len(job.Out))}
		err := errors.Join(plan.Run(links, job), plan.Run(links, again))
		i.mutex.Lock()
		defer i.mutex.Unlock()
		i.jobs++
		if i.failEvery > 0 && i.jobs%i.failEvery == 0 {
			clear(job.Out)
			return errors.New("a passing fault")
		}
		if !bytes.Equal(job.Out, again.Out) {
			i.t.Errorf("job %d differs from one in fresh memory", i.jobs)
		}
		i.fresh[&job.Out[0]] = again.Out
		if job.Padded {
			i.padded++
		}
		return err
	}}, depth
}

func (i *inspector) Send(_ sink.Route, m wire.Message) error {
	message, err := tensor.Decode(m.Body.Data)
	if err != nil {
		return err
	}
	i.mutex.Lock()
	defer i.mutex.Unlock()
	size := len(message.Tensors["image"].Data)
	image, rowBytes := m.Body.Data[len(m.Body.Data)-size:], size/len(m.Samples)
	for n, sample := range m.Samples {
		row := image[n*rowBytes:][:rowBytes]
		if sample.Padding {
			continue
		}
		i.rows++
		if !bytes.Equal(row, i.fresh[&row[0]]) {
			i.copied++
		}
		if shown := testmedia.Number(float64(row[(16*32+16)*3])); int64(shown) != sample.Index {
			i.t.Errorf("frame %d of %s came as %d", shown, sample.Stream, sample.Index)
		}
		i.indexes[sample.Stream] = append(i.indexes[sample.Stream], sample.Index)
	}
	return nil
}

func TestTensorsAreMadeWhereTheyAreSentFromAndPaddedOnce(t *testing.T) {
	const frames = 50
	clip := func(size string) string {
		return testmedia.FFmpeg(t, size+".mp4", "-f lavfi -i "+testmedia.Numbered(frames, 10)+",scale="+size+testmedia.H264)
	}
	wide, tall := clip("64x24"), clip("24x64")
	const pipeline = "pipeline: {letterbox: {width: 32, height: 32}}"
	for name, c := range map[string]struct {
		second, keys string
		reuses       bool
	}{
		"alone":            {tall, "defaults: {pace: false, " + pipeline + "}", true},
		"in shared memory": {tall, "defaults: {pace: false, transport: shm, " + pipeline + "}", true},
		"in a batch": {wide,
			"defaults: {pace: false}\nbatches: {ab: {streams: [a, b], size: 2, wait: 1s, " + pipeline + "}}", true},
		"in a batch, unlike": {tall, "defaults: {pace: false}\n" +
			"batches: {ab: {streams: [a, b], size: 3, wait: 1ms, pad: true, transport: shm, " + pipeline + "}}", false},
	} {
		for _, failEvery := range []int{0, 23} {
			t.Run(fmt.Sprint(name, "/", failEvery), func(t *testing.T) {
				i := &inspector{Executor: newRig(t).Executor, t: t, failEvery: failEvery}
				i.fresh, i.indexes = map[*byte][]byte{}, map[string][]int64{}
				const text = "%s\nshm: {folder: %q}\nstreams: {a: {source: %q}, b: {source: %q}}"
				cfg := load(t, fmt.Sprintf(text, c.keys, t.TempDir(), wide, c.second))
				group := NewGroup(Options{Options: chain.Options{Executor: i, Sink: i, SharedMemory: cfg.SharedMemory}})
				streams, err := group.Start(cfg.Streams)
				if err != nil {
					t.Fatal(err)
				}
				var running sync.WaitGroup
				for _, s := range streams {
					running.Go(func() {
						if err := s.Run(t.Context()); err != nil {
							t.Error(err)
						}
					})
				}
				running.Wait()
				group.Wait()
				for _, name := range []string{"a", "b"} {
					if got := i.indexes[name]; fmt.Sprint(got) != fmt.Sprint(every(1, frames)) {
						t.Errorf("%s sent %v", name, got)
					}
				}
				if failEvery == 0 && (i.copied > 0 || c.reuses && i.padded < i.rows/2) {
					t.Errorf("of %d rows, %d were copied and %d found their padding", i.rows, i.copied, i.padded)
				}
			})
		}
	}
}
