package pipeline

import (
	"slices"
	"sync"
	"time"

	"github.com/streamd-io/streamd/ingest"
)

// maxKeyframes are kept for outputs that are far apart. With fewer, a successor only reads more.
const maxKeyframes = 1024

// keyframes are those of a file at which a successor may yet have to begin, in the order of playing.
type keyframes struct {
	mutex sync.Mutex
	found []ingest.Keyframe
}

func (k *keyframes) add(next ingest.Keyframe) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	// A file that is opened again comes to them again.
	k.found = slices.DeleteFunc(k.found, func(each ingest.Keyframe) bool { return each.Played >= next.Played })
	if len(k.found) == maxKeyframes {
		k.found = slices.Delete(k.found, 1, 2)
	}
	k.found = append(k.found, next)
}

// latest returns the last one up to a time played, or nil, and forgets those before it.
func (k *keyframes) latest(played time.Duration) *ingest.Keyframe {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for i, each := range slices.Backward(k.found) {
		if each.Played <= played {
			k.found = slices.Delete(k.found, 0, i)
			return &each
		}
	}
	return nil
}
