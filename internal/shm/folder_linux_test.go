package shm

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAnEmptyFileIsAbandonedOnceItIsOld(t *testing.T) {
	for age, want := range map[time.Duration]int{0: 0, time.Minute: 1} {
		path := filepath.Join(t.TempDir(), prefix+"a"+ReplySuffix)
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-age)); err != nil {
			t.Fatal(err)
		}
		if removed, err := RemoveAbandoned(filepath.Dir(path), ReplySuffix); err != nil || len(removed) != want {
			t.Errorf("at an age of %s, it removed %q: %v", age, removed, err)
		}
	}
}
