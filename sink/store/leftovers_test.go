package store

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/test/testnats"
)

// stopUnwritten stops a writer with three results and an event, for which its server has no JetStream.
func stopUnwritten(t *testing.T, folders ...string) (*server.Server, *Writer) {
	outside := testnats.Start(t, &server.Options{})
	w := open(t, outside.ClientURL())
	w.Recover(folders)
	for seq := range 3 {
		w.Offer("s", "detections.s", result(seq, []byte("boxes")))
	}
	w.Announce("s", []byte("{}"), true)
	w.Close()
	return outside, w
}

func TestTheNextStartStoresWhatAStopHasLeft(t *testing.T) {
	t.Parallel()
	folders := []string{filepath.Join(os.DevNull, "unwritable"), filepath.Join(t.TempDir(), "new")}
	outside, stopped := stopUnwritten(t, folders...)
	if err := outside.EnableJetStream(&server.JetStreamConfig{StoreDir: t.TempDir()}); err != nil {
		t.Fatal(err)
	}
	w := open(t, outside.ClientURL())
	w.Recover(folders)
	w.Expect("s")
	w.Offer("s", "detections.s", result(3, nil))
	wantStored(t, w, 0, 1, 2, 3)
	if files, _ := os.ReadDir(folders[1]); len(files) > 0 || w.Status().Written != 5 || stopped.Status().Dropped > 0 {
		t.Errorf("%v are left, with %+v after %+v", files, w.Status(), stopped.Status())
	}
	if w.starting["s"] == nil {
		t.Error("the last run's end passes for an event of this one")
	}
}

func TestWhatAStopCanLeaveNowhereIsCounted(t *testing.T) {
	t.Parallel()
	if _, w := stopUnwritten(t, filepath.Join(os.DevNull, "unwritable")); w.Status().Dropped != 4 {
		t.Errorf("the status is %+v", w.Status())
	}
}

func TestOnlyTheDaemonsOwnFilesAreStored(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	path := func(name string) string { return filepath.Join(folder, name+leftoversSuffix) }
	planted := []leftover{{Stream: "s", Subject: "events.s"}}
	err := errors.Join(
		writeLeftovers(path("open"), planted), os.Chmod(path("open"), 0o666),
		writeLeftovers(filepath.Join(folder, "target"), planted), os.Symlink("target", path("link")),
		syscall.Mkfifo(path("pipe"), 0o600),
	)
	if os.Geteuid() == 0 {
		err = errors.Join(err, writeLeftovers(path("foreign"), planted), os.Chown(path("foreign"), 1, 1))
	}
	if err != nil {
		t.Fatal(err)
	}
	w := open(t, testnats.Start(t, &server.Options{}).ClientURL())
	w.Recover([]string{folder})
	if status := w.Status(); status.Waiting > 0 {
		t.Errorf("the status is %+v", status)
	}
}

// The next start may cut it up otherwise, or not at all.
func TestAResultThatWasWrittenInPartsIsSavedAsItCame(t *testing.T) {
	t.Parallel()
	w := open(t, testnats.Start(t, &server.Options{JetStream: true, StoreDir: t.TempDir()}).ClientURL())
	testnats.Eventually(t, "the store is open", w.isOpen)
	e := resultEntry("detections.s", result(0, make([]byte, 2*maxPartBytes)))
	if err := w.write(&lane{last: map[string]wire.Mark{}}, e); err != nil || e.header.Get(wire.HeaderParts) != "" {
		t.Errorf("its header is now %v (%v)", e.header, err)
	}
}

func TestTheLandmarksEndEachRunOfEachSubject(t *testing.T) {
	of := func(id, subject, run string) leftover {
		return leftover{ID: id, Subject: subject, Mark: &wire.Mark{Run: run}}
	}
	var ids []string
	all := []leftover{of("1", "a", "r"), of("2", "b", "r"), of("3", "a", "r"), {ID: "end"}, of("4", "a", "next")}
	for _, l := range landmarks(all) {
		ids = append(ids, l.ID)
	}
	if !slices.Equal(ids, []string{"2", "3", "end", "4"}) {
		t.Errorf("they are %v", ids)
	}
}
