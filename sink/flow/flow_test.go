package flow

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/sink"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testnats"
)

var forEver = Patience{Call: time.Hour, Silence: time.Hour, Full: time.Hour}

// file publishes messages through a flow, as a chain does.
type file struct {
	t      *testing.T
	server *server.Server
	link   *sink.NATS
	flow   *Flow
	sent   atomic.Int64
	held   atomic.Int64
	isLost func(seq uint64) bool // on its way to the server
}

func newFile(t *testing.T, patience Patience) *file {
	f := &file{t: t, server: testnats.Start(t, &server.Options{MaxPayload: 64 << 10})}
	var err error
	f.link, err = sink.Connect(f.server.ClientURL(), "streamd", 64<<20)
	must(t, err)
	t.Cleanup(f.link.Close)
	control, err := Start(f.link, "streamd", patience, false)
	must(t, err)
	f.flow = control.Open("frames.s", slog.Default())
	return f
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *file) subscribe(url string, options ...client.Option) (*nats.Conn, *client.Subscription) {
	conn := testnats.Connect(f.t, url)
	subscription, err := client.Subscribe(conn, "frames.s", options...)
	must(f.t, err)
	return conn, subscription
}

func (f *file) hold() func() {
	f.held.Add(1)
	return func() { f.held.Add(-1) }
}

func (f *file) send(m wire.Message) error {
	if f.isLost != nil && f.isLost(m.Seq) {
		return nil
	}
	return f.link.Send(sink.Route{Subject: "frames.s"}, m)
}

// play returns a channel that is closed once the file has ended.
func (f *file) play(count, size int) <-chan struct{} {
	ctx, ended := f.t.Context(), make(chan struct{})
	go func() {
		defer close(ended)
		defer f.flow.Close()
		for seq := range uint64(count) {
			m := wire.Message{Metadata: tensor.Metadata{Seq: seq, Run: "r", Samples: []tensor.Sample{{}}}}
			image := tensor.Tensor{DType: tensor.Uint8, Shape: []int{size}, Data: make([]byte, size)}
			m.Body.Data, _ = tensor.Encode(&m.Metadata, map[string]tensor.Tensor{"image": image})
			for ctx.Err() == nil && f.flow.Send(ctx, m, f.hold, f.send) != nil {
				time.Sleep(time.Millisecond)
			}
			f.sent.Add(1)
		}
		f.flow.Drain(ctx)
	}()
	f.t.Cleanup(func() {
		<-ended
		if f.held.Load() != 0 {
			f.t.Errorf("%d bodies are still held", f.held.Load())
		}
	})
	return ended
}

func readAll(t *testing.T, subscription *client.Subscription, count int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for want := range uint64(count) {
		message, err := subscription.Next(ctx)
		if err != nil || message.Seq != want {
			t.Fatalf("got %+v (%v), want message %d", message, err, want)
		}
	}
	if subscription.Skipped() != 0 {
		t.Errorf("%d are skipped", subscription.Skipped())
	}
}

func (f *file) awaitFullReader() {
	testnats.Eventually(f.t, "a reader has no room", func() bool {
		return f.flow.watch(func() bool {
			for _, g := range f.flow.groups {
				if len(g.owed) == 0 && !g.hasRoom() {
					return true
				}
			}
			return false
		}) == nil
	})
}

func TestAFileWaitsForItsSlowestReader(t *testing.T) {
	t.Parallel()
	f := newFile(t, forEver)
	_, quick := f.subscribe(f.server.ClientURL())
	_, slow := f.subscribe(f.server.ClientURL())
	ended := f.play(3000, 1)
	readAll(t, quick, 1000)
	must(t, quick.Close())
	testnats.Eventually(t, "the window is sent", func() bool { return f.sent.Load() >= 1024 })
	f.awaitFullReader()
	if f.sent.Load() > 1030 {
		t.Errorf("%d were sent to a reader that took none", f.sent.Load())
	}
	readAll(t, slow, 3000)
	<-ended
}

func TestAFileWithNoReaderOrOnlyNewestOnesDoesNotWait(t *testing.T) {
	t.Parallel()
	<-newFile(t, forEver).play(3000, 1)
	f := newFile(t, forEver)
	f.subscribe(f.server.ClientURL(), client.Newest())
	<-f.play(3000, 1)
}

func TestAFileDoesNotWaitForEverForAListenerThatIsNoReader(t *testing.T) {
	t.Parallel()
	f := newFile(t, Patience{Call: tick, Silence: time.Hour, Full: time.Hour})
	conn := testnats.Connect(t, f.server.ClientURL())
	_, err := conn.Subscribe(">", func(*nats.Msg) {})
	must(t, errors.Join(err, conn.Flush()))
	<-f.play(3000, 1)
}

func TestWhatIsLostOnTheWayIsSentAgain(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 100 << 10} { // inline, and fetched
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			const count = 200
			f, random := newFile(t, forEver), rand.New(rand.NewPCG(1, 2))
			f.isLost = func(seq uint64) bool { return seq == 1 || seq == count-1 || seq > 0 && random.IntN(30) == 0 }
			_, subscription := f.subscribe(f.server.ClientURL())
			ended := f.play(count, size)
			readAll(t, subscription, count)
			<-ended
		})
	}
}

func TestAFileGivesUpAReaderThatIsDeadFrozenOrStuck(t *testing.T) {
	t.Parallel()
	for _, fate := range []string{"dead", "frozen", "stuck"} {
		t.Run(fate, func(t *testing.T) {
			t.Parallel()
			patience := Patience{Call: time.Hour, Silence: 2 * time.Second, Full: time.Hour}
			if fate == "stuck" {
				patience.Silence, patience.Full = time.Hour, time.Second
			}
			f := newFile(t, patience)
			proxy := testnats.StartProxy(t, f.server)
			conn, _ := f.subscribe(proxy.URL)
			ended := f.play(3000, 1)
			f.awaitFullReader()
			switch fate {
			case "dead":
				conn.Close()
			case "frozen":
				defer proxy.Freeze(t)()
			}
			<-ended
		})
	}
}

func TestAQueueGroupGetsEachMessageOnce(t *testing.T) {
	t.Parallel()
	const count = 300
	f := newFile(t, Patience{Call: time.Hour, Silence: 5 * time.Second, Full: time.Hour})
	f.isLost = func(seq uint64) bool { return seq == 100 }
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var members sync.WaitGroup
	got := make(chan uint64, 2*count)
	for range 3 {
		_, subscription := f.subscribe(f.server.ClientURL(), client.Queue("q"))
		members.Go(func() {
			for message, err := subscription.Next(ctx); err == nil; message, err = subscription.Next(ctx) {
				got <- message.Seq
			}
			if subscription.Skipped() != 0 {
				t.Errorf("a member skipped %d", subscription.Skipped())
			}
		})
	}
	<-f.play(count, 100<<10)
	testnats.Eventually(t, "all are read", func() bool { return len(got) >= count })
	stop()
	members.Wait()
	var all []uint64
	for len(got) > 0 {
		all = append(all, <-got)
	}
	slices.Sort(all)
	if len(all) != count || len(slices.Compact(all)) != count {
		t.Errorf("got %v", all)
	}
}

func FuzzReport(f *testing.F) {
	f.Add([]byte(`{"reader": "a", "next": 1, "room": 2}`), []byte(`{"reader": "a", "queue": "q", "leave": true}`))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		c := &Control{patience: forEver, flows: map[string]*Flow{}}
		flow := c.Open("frames.s", slog.Default())
		c.flows[flow.address], flow.callEnds = flow, time.Hour
		held := 0
		flow.keep(wire.Message{}, func() func() {
			held++
			return func() { held-- }
		})
		flow.sent = 1
		for _, text := range [][]byte{first, second} {
			if _, missed := c.note(&nats.Msg{Subject: flow.address, Reply: "_INBOX.a", Data: text}); missed != nil {
				missed.release()
			}
		}
		flow.Close()
		if held != 0 {
			t.Errorf("%d holds are left", held)
		}
	})
}
