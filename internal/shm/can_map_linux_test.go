package shm

import (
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

func TestAReplyOnceReadIsSafeFromItsDetector(t *testing.T) {
	file, place := newFile(t, ReplySuffix, []byte("first"))
	body, release, err := Copy(place, 5)
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	if _, err := file.Put([]byte("later")); err != nil {
		t.Fatal(err)
	}
	if _, _, err := Copy(place, 5); !errors.Is(err, ErrExpired) {
		t.Errorf("a reply that was written over gives %v", err)
	}
	if err := os.Truncate(place.Path, 0); err != nil {
		t.Fatal(err)
	}
	if string(body) != "first" {
		t.Errorf("the reply has become %q", body)
	}
}
