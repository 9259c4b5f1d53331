package shm

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func newFile(t *testing.T, suffix string, body []byte) (*File, Place) {
	file, err := create(t.TempDir(), suffix, Access{Owner: -1, Group: -1, Mode: 0o600})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(file.Remove)
	place, err := file.Put(body)
	if err != nil {
		t.Fatal(err)
	}
	return file, place
}

func TestOnlyARingWhoseMakerIsSeenToLiveCanBeMapped(t *testing.T) {
	_, place := newFile(t, Suffix, []byte("body"))
	content, _ := os.ReadFile(place.Path)
	copied := filepath.Join(t.TempDir(), filepath.Base(place.Path))
	if err := os.WriteFile(copied, content, 0o600); err != nil {
		t.Fatal(err)
	}
	var rings Rings
	defer rings.Close()
	for path, want := range map[string]bool{place.Path: true, copied: false, copied + Suffix: false, t.TempDir(): false} {
		if rings.CanMap(path) != want {
			t.Errorf("CanMap(%s) is not %v", path, want)
		}
	}
}

func TestABorrowedReplyOutlivesItsFileAndIsGivenBackOnce(t *testing.T) {
	file, place := newFile(t, ReplySuffix, []byte("first"))
	body, release, err := Borrow(place, 5)
	if err != nil || string(body) != "first" {
		t.Fatalf("it has %q (%v)", body, err)
	}
	release()
	if _, _, err := Borrow(place, 5); !errors.Is(err, ErrExpired) {
		t.Errorf("a reply that was given back gives %v", err)
	}

	larger := bytes.Repeat([]byte("second"), 10000)
	place, _ = file.Put(larger)
	release()
	body, release, err = Borrow(place, len(larger))
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	file.Remove()
	if !bytes.Equal(body, larger) {
		t.Error("the reply has changed")
	}
}

func TestWhatCouldRaiseSIGBUSOrIsNoReplyIsNotBorrowed(t *testing.T) {
	_, ring := newFile(t, Suffix, []byte("body"))
	_, short := newFile(t, ReplySuffix, []byte("bod"))
	_, sparse := newFile(t, ReplySuffix, []byte("body"))
	if err := os.Truncate(sparse.Path, 1<<26); err != nil {
		t.Fatal(err)
	}
	for name, place := range map[string]Place{"a ring": ring, "a short file": short, "a file with holes": sparse} {
		if _, _, err := Borrow(place, 4); err == nil {
			t.Errorf("%s is borrowed", name)
		}
	}
}
