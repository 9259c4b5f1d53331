package main

import (
	"log/slog"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testnats"
)

func cpuTime(sc *scope) time.Duration {
	var usage syscall.Rusage
	sc.must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// delivery returns what takes one finished tensor to a subscriber, who looks at each of its pages.
func delivery(sc *scope, maxPayload int32, shared *sink.SharedMemory) func() {
	url := testnats.Start(sc, &server.Options{MaxPayload: maxPayload}).ClientURL()
	publisher, err := sink.Connect(url, "bench", 64<<20)
	sc.must(err)
	executor := newExecutor(sc)
	pool := sink.NewPool(executor, shared, slog.Default())
	sc.Cleanup(pool.Close)
	sc.Cleanup(publisher.Close)
	frames, err := client.Subscribe(testnats.Connect(sc, url), "bench.frames.s")
	sc.must(err)
	meta := tensor.Metadata{Samples: []tensor.Sample{{Stream: "s"}}}
	return func() {
		buffer, err := pool.Lend(sink.ExtentOf(1, 4*3*640*640, meta.Samples))
		sc.must(err)
		sent, err := buffer.Seal(meta, tensor.Float32, []int{1, 3, 640, 640})
		sc.must(err)
		sc.must(publisher.Send(sink.Route{Subject: "frames.s"}, sent))
		buffer.Release()
		received, err := frames.Next(sc.ctx)
		sc.must(err)
		defer received.Release()
		data := received.Image().Data
		for i := 0; i < len(data); i += 4096 {
			if data[i] != 0 {
				sc.Fatal("the tensor has changed")
			}
		}
	}
}

const deliveryMethod = "CPU time to take one finished 4.9 MB tensor to a Go subscriber, " +
	"who looks at each of its pages. The publisher, the server and the subscriber are all counted."

// timeDelivery has the publisher, the server and the subscriber in this process, over TCP, and counts all its CPU time.
func timeDelivery(sc *scope) {
	const run = 50
	ways := []func(){
		delivery(sc, 8<<20, nil), delivery(sc, 1<<20, nil),
		delivery(sc, 8<<20, new(sink.DefaultSharedMemory())),
	}
	times := make([][]time.Duration, len(ways))
	for range 2 + *rounds { // the median leaves out the first, which faults the memory in
		for i, deliver := range ways {
			start := cpuTime(sc)
			for range run {
				deliver()
			}
			times[i] = append(times[i], (cpuTime(sc)-start)/run)
		}
	}
	t := newSection(sc, "delivery", "Delivery", deliveryMethod).table("Body", "ms", "Times less than inline")
	for i, name := range []string{"inline", "`fetch`, from a stock server", "`shm`"} {
		t.add(name, median(times[i]), median(times[0])/median(times[i]))
	}
}
