package sink

import (
	"os"
	"path/filepath"
)

// RemoveOpenRings is for a daemon that is about to exit without having closed its pools.
func RemoveOpenRings() {
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, descriptor := range descriptors {
		path, _ := os.Readlink(descriptor)
		if isRing, _ := filepath.Match(ringPrefix+"*"+ringSuffix, filepath.Base(path)); isRing {
			_ = removeRing(path) // the next start removes what is left
		}
	}
}
