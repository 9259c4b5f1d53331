package sink

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/internal/shm"
	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testnats"
)

var small, large = ExtentOf(1, 100, nil), ExtentOf(1, 100_000, nil)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// allocator counts the memory that it has given out or adopted.
type allocator struct {
	allocated, adopted int
	refusal            error // to adopt
}

func (a *allocator) Allocate(size int) ([]byte, func(), error) {
	a.allocated++
	return make([]byte, size), func() { a.allocated-- }, nil
}

func (a *allocator) Adopt([]byte) (func(), error) {
	if a.refusal != nil {
		return nil, a.refusal
	}
	a.adopted++
	return func() { a.adopted-- }, nil
}

// fixture is a pool that must have given everything back by the end of its test.
type fixture struct {
	*Pool
	t         *testing.T
	allocator allocator
	folder    string
}

// newFixture has no shared memory if slots is 0.
func newFixture(t *testing.T, slots int) *fixture {
	f := &fixture{t: t, folder: t.TempDir()}
	var shared *SharedMemory
	if slots > 0 {
		shared = new(DefaultSharedMemory())
		shared.Folder, shared.Slots = f.folder, slots
	}
	f.Pool = NewPool(&f.allocator, shared, slog.New(slog.DiscardHandler))
	t.Cleanup(func() {
		f.Close()
		if f.allocator.allocated != 0 || f.allocator.adopted != 0 || f.files() != 0 {
			t.Errorf("%+v and %d files are left", f.allocator, f.files())
		}
	})
	return f
}

func (f *fixture) files() int {
	entries, _ := os.ReadDir(f.folder)
	return len(entries)
}

func (f *fixture) lend(extent Extent) *Buffer {
	f.t.Helper()
	b, err := f.Lend(extent)
	must(f.t, err)
	return b
}

// seal fills a buffer with a value, and checks that its message says so.
func (f *fixture) seal(b *Buffer, value byte) wire.Message {
	f.t.Helper()
	want := bytes.Repeat([]byte{value}, len(b.Data()))
	copy(b.Data(), want)
	meta := tensor.Metadata{Seq: uint64(value), Samples: []tensor.Sample{{}}}
	message, err := b.Seal(meta, tensor.Uint8, []int{1, len(want)})
	must(f.t, err)
	got, err := tensor.Decode(message.Body.Data)
	must(f.t, err)
	if got.Seq != uint64(value) || !bytes.Equal(got.Tensors["image"].Data, want) {
		f.t.Fatalf("message %d has other bytes, or is numbered %d", value, got.Seq)
	}
	return message
}

// send returns where a message lay in shared memory, or nil.
func (f *fixture) send(extent Extent) *shm.Place {
	f.t.Helper()
	b := f.lend(extent)
	defer b.Release()
	return f.seal(b, 1).Body.Place
}

// hold reads a message as a consumer does.
func (f *fixture) hold(m wire.Message) (release func()) {
	f.t.Helper()
	var rings shm.Rings
	defer rings.Close()
	body, release, err := rings.Hold(*m.Body.Place, len(m.Body.Data))
	must(f.t, err)
	if !bytes.Equal(body, m.Body.Data) {
		f.t.Error("a reader sees other bytes")
	}
	return release
}

func TestMemoryIsLentAgainOnlyAfterItsLastUser(t *testing.T) {
	f := newFixture(t, 0)
	b := f.lend(small)
	part := b.Part(10, 20)
	if len(part.Data()) != 20 || &part.Data()[0] != &b.Data()[10] {
		t.Error("the part lies elsewhere")
	}
	body := f.seal(b, 1).Body
	if body.Refer || body.Place != nil {
		t.Errorf("a pool with no shared memory gives %v at %v", body.Refer, body.Place)
	}
	for _, release := range []func(){b.Release, part.Release, body.Hold(nil)} {
		other := f.lend(small)
		if &other.Data()[0] == &b.Data()[0] {
			t.Fatal("it was lent while in use")
		}
		other.Release()
		release()
	}
	again := f.lend(small)
	defer again.Release()
	if &again.Data()[0] != &b.Data()[0] {
		t.Error("it was not used again")
	}
}

func TestSpareMemoryIsBounded(t *testing.T) {
	f := newFixture(t, 0)
	var lent []*Buffer
	for range 2 * maxSpare {
		lent = append(lent, f.lend(large))
	}
	for _, b := range lent {
		b.Release()
	}
	b := f.lend(small)
	if f.allocator.allocated != maxSpare || len(b.memory) != small.bytes() {
		t.Errorf("there are %d allocations, and a small buffer takes %d bytes", f.allocator.allocated, len(b.memory))
	}
	f.Close()
	if f.allocator.allocated != 1 {
		t.Errorf("a closed pool with one buffer in use has %d", f.allocator.allocated)
	}
	b.Release()
}

func TestANoteStaysWithItsMemoryAndExtent(t *testing.T) {
	for _, slots := range []int{0, 1} {
		f := newFixture(t, slots)
		var got []any
		for i, extent := range []Extent{small, small, ExtentOf(1, 99, nil)} {
			b := f.lend(extent)
			got = append(got, b.SwapNote(i))
			b.Release()
		}
		if fmt.Sprint(got) != "[<nil> 0 <nil>]" {
			t.Errorf("with %d slots, the notes were %v", slots, got)
		}
	}
}

func TestAHeaderFitsItsExtentOrIsRefused(t *testing.T) {
	f := newFixture(t, 0)
	samples := []tensor.Sample{{Path: strings.Repeat("\x01", 5000), Indices: make([]int, 1000)}}
	for extent, fits := range map[Extent]bool{ExtentOf(1, 100, samples): true, small: false} {
		b := f.lend(extent)
		if _, err := b.Seal(tensor.Metadata{Samples: samples}, tensor.Uint8, []int{1, 100}); (err == nil) != fits {
			t.Errorf("%v gives %v", extent, err)
		}
		b.Release()
	}
}

func TestTensorsGoByFetchWhileReadersHoldEverySlot(t *testing.T) {
	for _, refusal := range []error{nil, errors.New("it cannot be pinned")} {
		f := newFixture(t, 1)
		f.allocator.refusal = refusal
		b := f.lend(small)
		if isCopied := f.allocator.allocated > 0; isCopied != (refusal != nil) {
			t.Errorf("with %v, the executor has %+v", refusal, f.allocator)
		}
		release := f.hold(f.seal(b, 1))
		b.Release()

		b = f.lend(small)
		if body := f.seal(b, 2).Body; body.Place != nil || !body.Refer || f.Problem() != nil {
			t.Errorf("with no free slot, the body is at %v and the problem %v", body.Place, f.Problem())
		}
		b.Release()
		release()
		if f.send(small) == nil {
			t.Error("the slot was not used again")
		}
	}
}

func TestALargerTensorGetsANewRingAndTheOldEndsWithItsLastUser(t *testing.T) {
	f := newFixture(t, 2)
	old := f.lend(small)
	grown := f.send(large)
	f.hold(f.seal(old, 1))()
	if f.send(small).Path != grown.Path || f.files() != 2 {
		t.Errorf("there are %d files, or the new one is not used", f.files())
	}
	old.Release()
	if f.files() != 1 {
		t.Error("the old ring is still there")
	}
}

func TestAPoolWithNoRingLendsSaysWhyAndTriesAgainLater(t *testing.T) {
	f := newFixture(t, 2)
	must(t, os.Remove(f.folder))
	start := time.Now()
	if f.send(small) != nil || !strings.Contains(fmt.Sprint(f.Problem()), "tensors go by fetch: shm.folder: ") {
		t.Fatalf("the problem is %v", f.Problem())
	}
	must(t, os.Mkdir(f.folder, 0o700))
	testnats.Eventually(t, "it has a ring", func() bool { return f.send(small) != nil })
	if time.Since(start) < retryInterval || f.Problem() != nil {
		t.Errorf("after %s, the problem is %v", time.Since(start), f.Problem())
	}
}

func TestTheStartRefusesWhatCannotFit(t *testing.T) {
	f := newFixture(t, 1024)
	huge := ExtentOf(1, 1<<40, nil)
	for _, err := range []error{f.shared.Prepare([]Extent{huge}), f.Reserve(huge), f.Problem()} {
		text := fmt.Sprint(err)
		if !strings.Contains(text, "needs 1048577 MiB") || !strings.Contains(text, "--shm-size") {
			t.Errorf("got %v", err)
		}
	}
}

func TestABufferWithAFileOfItsOwnLeavesItToItsReader(t *testing.T) {
	const maxIdle = 2
	f := newFixture(t, 8)
	sendFile := func(isKept bool) string {
		b, err := f.LendFile(small, maxIdle)
		must(t, err)
		defer b.Release()
		message := f.seal(b, 1)
		if isKept {
			t.Cleanup(f.hold(message))
		}
		return filepath.Base(message.Body.Place.Path)
	}
	if first := sendFile(false); sendFile(false) != first {
		t.Error("a free file was not used again")
	}
	names := map[string]bool{}
	for range 10 {
		names[sendFile(true)] = true
	}
	if len(names) != 10 || f.files() != maxIdle+1 {
		t.Errorf("10 buffers that are kept had %d files, of which %d are left", len(names), f.files())
	}
	b, err := f.LendFile(small, maxIdle)
	must(t, err)
	defer b.Release()
	f.Trim()
	if f.files() != 1 {
		t.Errorf("one buffer is in use, and %d files are left", f.files())
	}
}
