package sink

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/streamd-io/streamd/test/testnats"
)

func TestASlotThatWasGivenBackHasNoNote(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 4)
	notes := func() (found []any) {
		for _, b := range []*Buffer{f.lend(large), f.lend(large)} {
			found = append(found, b.SwapNote("padded"))
			f.seal(b, 1)
			b.Release()
		}
		return found
	}
	notes()
	testnats.Eventually(t, "a slot is given back", func() bool {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		return f.rings[0].Size() == 1 && f.allocator.adopted == 1
	})
	if found := notes(); found[0] != "padded" || found[1] != nil {
		t.Errorf("the notes are %v", found)
	}
}

func TestSpareBuffersAreFreedOnceTheyAreOld(t *testing.T) {
	f := newFixture(t, 0)
	old, recent := f.lend(large), f.lend(large)
	old.Release()
	between := time.Now()
	recent.Release()
	f.heap.shrink(between)
	if f.allocator.allocated != 1 {
		t.Errorf("%d allocations are left", f.allocator.allocated)
	}
}

func TestAProbeIsAMessageLikeAnyOther(t *testing.T) {
	f := newFixture(t, 4)
	testnats.Eventually(t, "there is a probe", func() bool {
		b := f.lend(small)
		defer b.Release()
		message := f.seal(b, 1)
		f.hold(message)()
		return len(message.Body.Data) == small.header+small.data
	})
}

func TestTheStartTakesOneSlot(t *testing.T) {
	f := newFixture(t, 8)
	must(t, f.Reserve(large))
	info, err := os.Stat(f.send(large).Path)
	must(t, err)
	if taken := int(info.Sys().(*syscall.Stat_t).Blocks) * 512; taken < large.bytes() || taken >= 2*large.bytes() {
		t.Errorf("a ring for messages of %d bytes takes %d", large.bytes(), taken)
	}
}
