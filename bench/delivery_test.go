package bench

import (
	"log/slog"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testnats"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// delivery returns what takes one finished tensor to a subscriber, who looks at each of its pages.
func delivery(b *testing.B, maxPayload int32, shared *sink.SharedMemory) func() {
	url := testnats.Start(b, &server.Options{MaxPayload: maxPayload}).ClientURL()
	publisher, err := sink.Connect(url, "bench", 64<<20)
	must(b, err)
	executor := newExecutor(b)
	pool := sink.NewPool(executor, shared, slog.Default())
	b.Cleanup(pool.Close)
	b.Cleanup(publisher.Close)
	frames, err := client.Subscribe(testnats.Connect(b, url), "bench.frames")
	must(b, err)
	meta := tensor.Metadata{Samples: []tensor.Sample{{Stream: "s"}}}
	return func() {
		buffer, err := pool.Lend(sink.ExtentOf(1, 4*3*640*640, meta.Samples))
		must(b, err)
		sent, err := buffer.Seal(meta, tensor.Float32, []int{1, 3, 640, 640})
		must(b, err)
		must(b, publisher.Send(sink.Route{Subject: "frames"}, sent))
		buffer.Release()
		received, err := frames.Next(b.Context())
		must(b, err)
		defer received.Release()
		for data, i := received.Image().Data, 0; i < len(data); i += 4096 {
			if data[i] != 0 {
				b.Fatal("the tensor has changed")
			}
		}
	}
}

// BenchmarkDelivery has the publisher, the server and the subscriber in this process, over TCP, and counts all its CPU time.
func BenchmarkDelivery(b *testing.B) {
	const run = 50
	ways := []func(){
		delivery(b, 8<<20, nil), delivery(b, 1<<20, nil),
		delivery(b, 8<<20, new(sink.DefaultSharedMemory())),
	}
	times := make([][]time.Duration, len(ways))
	for range 2 + *rounds { // the median leaves out the first, which faults the memory in
		for i, deliver := range ways {
			start := cpuTime(b)
			for range run {
				deliver()
			}
			times[i] = append(times[i], (cpuTime(b)-start)/run)
		}
	}
	t := newSection(b, "delivery", "Delivery", "CPU time to take one finished 4.9 MB tensor to a Go subscriber, who looks at each of its pages. "+
		"The publisher, the server and the subscriber are all counted.").table("Body", "ms", "Times less than inline")
	for i, name := range []string{"inline", "`fetch`, from a stock server", "`shm`"} {
		t.add(name, median(times[i]), median(times[0])/median(times[i]))
	}
}
