package shm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

const slotBytes, start = 8192, 64

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRing(t *testing.T, folder string, slots int) *Ring {
	r, err := NewRing(folder, Access{Owner: -1, Group: -1, Mode: 0o640}, slots, slotBytes)
	must(t, err)
	must(t, r.Fill())
	return r
}

func take(r *Ring) *Slot {
	s, _ := r.Take()
	return s
}

func filled(value byte) []byte { return bytes.Repeat([]byte{value}, slotBytes-start) }

func write(s *Slot, value byte) Place {
	defer s.GiveBack()
	copy(s.Memory[start:], filled(value))
	return s.Stamp(start)
}

func TestARingHasTheFormatOfVersion1(t *testing.T) {
	r := newRing(t, t.TempDir(), 2)
	defer r.Close()
	write(take(r), 1)
	place := write(take(r), 2)
	got, err := os.ReadFile(place.Path)
	must(t, err)

	want := make([]byte, pageBytes+2*stride(slotBytes))
	copy(want, "streamd ring 1\n")
	binary.LittleEndian.PutUint64(want[16:], uint64(stride(slotBytes)))
	for i := range 2 {
		offset := 2*pageBytes + i*stride(slotBytes) + start
		binary.LittleEndian.PutUint64(want[offset-8:], uint64(i+1))
		copy(want[offset:], filled(byte(i+1)))
	}
	if !bytes.Equal(got, want) || place.Offset != int64(2*pageBytes+stride(slotBytes)+start) || place.Generation != 2 {
		t.Errorf("the file differs, or %+v is wrong", place)
	}
}

func TestABodyThatIsHeldStaysAndOneThatIsNotExpires(t *testing.T) {
	r := newRing(t, t.TempDir(), 2)
	var rings Rings
	first, second := write(take(r), 1), write(take(r), 2)
	body, release, err := rings.Hold(first, slotBytes-start)
	must(t, err)
	defer release()
	taken := take(r)
	if _, _, err := rings.Hold(second, 1); !errors.Is(err, ErrExpired) || take(r) != nil {
		t.Errorf("a slot that is being written gives %v, or a held one was taken", err)
	}
	write(taken, 3)
	r.Close()
	rings.Close()
	if !bytes.Equal(body, filled(1)) || IsReadable(first.Path) {
		t.Error("the body has changed, or the file is still there")
	}
}

func TestAKeptBodyIsDroppedWhenItsTurnComes(t *testing.T) {
	r := newRing(t, t.TempDir(), 1)
	s := take(r)
	drops := 0
	release := s.Keep(func() { drops++ })
	place := write(s, 1)
	if take(r) != nil || drops != 1 {
		t.Errorf("the slot was taken while it is kept, or dropped %d times", drops)
	}
	r.Close()
	if !IsReadable(place.Path) {
		t.Error("the file went before its last user")
	}
	release()
	if IsReadable(place.Path) {
		t.Error("the file is still there")
	}
}

func TestNoReaderGetsATornBody(t *testing.T) {
	r := newRing(t, t.TempDir(), 2)
	defer r.Close()
	first := write(take(r), 1)
	file, err := CreateBeside(first.Path)
	must(t, err)
	defer file.Remove()
	var rings Rings
	defer rings.Close()
	race(t, rings.Hold, func(value byte) Place {
		s := take(r)
		for s == nil {
			s = take(r)
		}
		return write(s, value)
	})
	race(t, Copy, func(value byte) Place {
		place, err := file.Put(filled(value))
		must(t, err)
		return place
	})
}

// race writes bodies while another goroutine reads the latest.
func race(t *testing.T, read func(Place, int) ([]byte, func(), error), put func(byte) Place) {
	type written struct {
		Place
		value byte
	}
	var latest atomic.Pointer[written]
	latest.Store(&written{Place: put(0)})
	var reading sync.WaitGroup
	reading.Go(func() {
		for w := latest.Load(); w != nil; w = latest.Load() {
			body, release, err := read(w.Place, slotBytes-start)
			if errors.Is(err, ErrExpired) {
				continue
			}
			if err != nil || !bytes.Equal(body, filled(w.value)) {
				t.Errorf("%+v is torn (%v)", w, err)
				return
			}
			release()
		}
	})
	for i := range 20_000 {
		latest.Store(&written{put(byte(i)), byte(i)})
	}
	latest.Store(nil)
	reading.Wait()
}

func TestOnlyABodyWithinOneOfOurFilesIsRead(t *testing.T) {
	folder := t.TempDir()
	r := newRing(t, folder, 1)
	defer r.Close()
	place := write(take(r), 1)
	other := filepath.Join(folder, "other")
	link := filepath.Join(folder, "link")
	must(t, errors.Join(os.WriteFile(other, filled(1), 0o600), os.Symlink(place.Path, link)))
	var rings Rings
	defer rings.Close()
	for _, bad := range []Place{{other, start, 1}, {folder, start, 1}, {place.Path, 1 << 20, 1}} {
		_, _, holdErr := rings.Hold(bad, 1)
		_, _, copyErr := Copy(bad, 1)
		if !errors.Is(holdErr, errNoRing) || !errors.Is(copyErr, errNoRing) {
			t.Errorf("%+v gives %v and %v", bad, holdErr, copyErr)
		}
	}
	place.Path = link
	if _, _, err := Copy(place, 1); err == nil {
		t.Error("a reply was read through a link")
	}
}

func TestOnlyTheFilesOfTheDeadAreRemoved(t *testing.T) {
	folder := t.TempDir()
	alive := newRing(t, folder, 1)
	defer alive.Close()
	files := map[string]string{
		"streamd-a.ring": Magic, "streamd-b.reply.ring": Magic, "streamd-new.ring": "", "other.ring": Magic,
	}
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	for _, step := range [][2]string{{ReplySuffix, "streamd-b.reply.ring"}, {Suffix, "streamd-a.ring"}} {
		removed, err := RemoveAbandoned(folder, step[0])
		if err != nil || !slices.Equal(removed, []string{filepath.Join(folder, step[1])}) {
			t.Errorf("of %s, %v were removed (%v)", step[0], removed, err)
		}
	}
}
