package shm

import (
	"bytes"
	"errors"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const most, interval = 8, 100 * time.Millisecond

// camera writes to a ring that follows need, by a clock of its own.
type camera struct {
	*Ring
	t      *testing.T
	clock  time.Time
	places []Place
	rings  Rings

	subscribers int
	joined      int // the first body that the reader was sent
}

func newCamera(t *testing.T) *camera { return newCameraOf(t, most) }

func newCameraOf(t *testing.T, slots int) *camera {
	folder, err := os.MkdirTemp("/dev/shm", "test") //nolint:usetesting // on a disk, reading ahead touches the probes
	if err != nil {
		t.Skip(err)
	}
	r, err := NewRing(folder, Access{Owner: -1, Group: -1, Mode: 0o600}, slots, faultAround)
	must(t, err)
	c := &camera{Ring: r, t: t, clock: time.Now()}
	r.now = func() time.Time { return c.clock }
	t.Cleanup(func() {
		c.rings.Close()
		r.Close()
		must(t, os.Remove(folder))
	})
	return c
}

func (c *camera) film(after time.Duration) {
	c.clock = c.clock.Add(after)
	c.Shrink()
	s := take(c.Ring)
	defer s.GiveBack()
	from := start
	if s.IsProbe() {
		from = 0
	}
	copy(s.Memory[from:], filled(byte(len(c.places))))
	c.places = append(c.places, s.Stamp(from))
	c.NoteSent(c.subscribers)
}

func (c *camera) subscribe() { c.subscribers, c.joined = c.subscribers+1, len(c.places) }

// hold returns nil if the body that was so many before the last has expired.
func (c *camera) hold(late int) (release func()) {
	n := len(c.places) - 1 - late
	body, release, err := c.rings.Hold(c.places[n], slotBytes-start)
	if !errors.Is(err, ErrExpired) && !bytes.Equal(body, filled(byte(n))) {
		c.t.Fatalf("body %d has other bytes (%v)", n, err)
	}
	return release
}

// play returns how many of so many frames a reader misses who is always late by some.
func (c *camera) play(frames, late int) (missed int) {
	for range frames {
		c.film(interval)
		if late >= len(c.places)-c.joined {
			continue
		}
		if release := c.hold(late); release != nil {
			release()
		} else {
			missed++
		}
	}
	return missed
}

func (c *camera) idle(d time.Duration) {
	for range d / interval {
		c.film(interval)
	}
}

// takes checks the folder too, where a slot that was given back leaves two pages.
func (c *camera) takes(slots int) {
	c.t.Helper()
	var status unix.Stat_t
	must(c.t, unix.Stat(c.places[0].Path, &status))
	limit := RingBytes(slots, c.SlotBytes) + 2*pageBytes*(most-slots)
	if c.Size() != slots || int(status.Blocks)*512 > limit {
		c.t.Fatalf("%d slots take %d bytes, want %d", c.Size(), status.Blocks*512, slots)
	}
}

func TestALateSubscriberMissesNothing(t *testing.T) {
	for late := range most {
		c := newCamera(t)
		c.idle(time.Minute)
		c.subscribe()
		if missed := c.play(int(missMemory/interval)+100, late); missed > 0 {
			t.Errorf("a subscriber who is %d late missed %d", late, missed)
		}
		c.takes(min(late+1+min(late, 1), most))
		c.subscribers--
		c.idle(goneAfter + 2*SpareFor)
		c.takes(1)
	}
}

func TestASubscriberThatMapsTheFileEarlyAndReadsLaterMissesNothing(t *testing.T) {
	for late := 1; late < most; late++ {
		c := newCamera(t)
		c.subscribe()
		c.film(interval)
		must(t, c.rings.add(c.places[0].Path))
		if missed := c.play(100, late); missed > 0 {
			t.Errorf("a subscriber who is %d late missed %d", late, missed)
		}
	}
}

func TestASubscriberThatPausesFindsABodyInEverySlot(t *testing.T) {
	c := newCamera(t)
	c.subscribe()
	c.play(100, 0)
	c.idle(time.Minute)
	for late := most - 1; late >= 0; late-- {
		release := c.hold(late)
		if release == nil {
			t.Fatalf("it missed the body that is %d late", late)
		}
		release()
	}
	c.play(100, 0)
	c.takes(1)
}

func TestASubscriberThatNeverReadsTakesNoSlotsForLong(t *testing.T) {
	c := newCamera(t)
	c.subscribe()
	c.idle(goneAfter + 2*SpareFor)
	c.takes(1)
	c.subscribe()
	c.play(100, 0)
	c.idle(interval)
	c.subscribers-- // the one that reads
	c.idle(goneAfter + 2*SpareFor)
	c.takes(1)
}

func TestASubscriberThatStallsMissesNothingAndTheRingShrinksAgain(t *testing.T) {
	c := newCamera(t)
	c.subscribe()
	for stall := 1; stall < most; stall++ {
		c.play(100, 0)
		c.takes(1)
		c.idle(time.Duration(stall) * interval)
		c.film(interval)
		for late := stall; late >= 0; late-- {
			release := c.hold(late)
			if release == nil {
				t.Fatalf("after a stall of %d it missed the body that is %d late", stall, late)
			}
			release()
		}
	}
}

func TestAPromptSubscriberDoesNotHideALateOne(t *testing.T) {
	c := newCamera(t)
	c.subscribe()
	c.play(100, 0)
	c.subscribe()
	for n := range 100 {
		if missed := c.play(1, most-1); missed > 0 {
			t.Fatalf("the late one missed a body at frame %d", n)
		}
		c.hold(0)()
	}
	c.subscribers--
	c.play(100, 0)
	c.takes(1)
}

func TestARingLearnsOfALateReaderThatItWasNotToldOf(t *testing.T) {
	for late := range most {
		c := newCamera(t)
		if missed := c.play(40, late); missed > 3*late {
			t.Errorf("a reader who is %d late missed %d while the ring learned", late, missed)
		}
		if missed := c.play(200, late); missed > 0 {
			t.Errorf("a reader who is %d late still missed %d", late, missed)
		}
		c.takes(late + 1)
		c.idle(goneAfter + 2*SpareFor)
		c.takes(1)
	}
}

// Such a reader may come for each probe just while a later one lies in its slot.
func TestARingLearnsOfAReaderWhoIsLateByWholeProbes(t *testing.T) {
	for _, late := range []int{probeEvery, probeEvery + 1, 2 * probeEvery, 2*probeEvery + 1, 3 * probeEvery} {
		c := newCameraOf(t, 4*probeEvery)
		c.play(300, late)
		if missed := c.play(50, late); missed > 0 {
			t.Errorf("a reader who is %d late still missed %d", late, missed)
		}
	}
}

func TestAMissCountsForAsLongAsAReaderMayAlwaysBeLate(t *testing.T) {
	for subscribers, slots := range []int{1, 3} {
		c := newCamera(t)
		c.play(40, 2)
		c.subscribers = subscribers
		c.play(int(missMemory/interval)+100, 0)
		c.takes(slots)
	}
}

func TestHeldBodiesTakeSlotsOnlyWhileTheyAreHeld(t *testing.T) {
	c := newCamera(t)
	var releases []func()
	for range 5 {
		c.film(interval)
		releases = append(releases, c.hold(0))
	}
	c.play(100, 0)
	c.takes(6)
	for _, release := range releases {
		release()
	}
	c.play(100, 0)
	c.takes(1)
}

func TestABurstTakesSlotsOnlyIfThereAreReaders(t *testing.T) {
	c := newCamera(t)
	for range most {
		c.film(time.Millisecond)
	}
	c.takes(1)
	c.play(3, 0)
	if left := c.GraceLeft(interval); left != grace {
		t.Errorf("a new body has %s left", left)
	}
	for range 4 {
		c.film(time.Millisecond)
	}
	for late := range 5 {
		c.hold(late)()
	}
	c.clock = c.clock.Add(SpareFor)
	c.Shrink()
	c.takes(1)
	c.hold(0)()
}

func TestOnlyABurstWaitsAndOnlyForTheFirstSlotToBeSpare(t *testing.T) {
	c := newCamera(t)
	c.play(3, 0)
	c.film(grace / 4)
	if left := c.GraceLeft(interval); left != grace-grace/4 {
		t.Errorf("the older of two bodies has %s left", left)
	}
	if left := c.GraceLeft(time.Second / 60); left != 0 {
		t.Errorf("a camera at 60 frames a second would wait for %s", left)
	}
}

func TestLateFetchesDeepenARing(t *testing.T) {
	c := newCamera(t)
	for n := range 20 {
		c.film(interval)
		c.NoteFetch(c.places[max(n-3, 0)].Generation)
	}
	c.takes(5)
}

// A page that a reader has to take is SIGBUS in a full folder.
func TestNoLateReaderTakesAPage(t *testing.T) {
	c := newCamera(t)
	c.play(100, most-2)
	c.idle(goneAfter + 2*SpareFor)
	var before, after unix.Stat_t
	must(t, unix.Stat(c.places[0].Path, &before))
	for late := 1; late < len(c.places); late++ {
		if c.hold(late) != nil {
			t.Fatalf("a ring of one slot has a body that is %d late", late)
		}
	}
	must(t, unix.Stat(c.places[0].Path, &after))
	if after.Blocks != before.Blocks {
		t.Errorf("the file went from %d blocks to %d", before.Blocks, after.Blocks)
	}
}

func TestARingThatCannotGrowUsesWhatItHas(t *testing.T) {
	c := newCamera(t)
	c.film(interval)
	c.Admit = func(int) error { return unix.ENOSPC }
	c.play(40, 2)
	c.takes(1)
	release := c.hold(0)
	defer release()
	if s, short := c.Take(); s != nil || !errors.Is(short, unix.ENOSPC) {
		t.Errorf("with its one slot held, it gives %v and %v", s, short)
	}
}
