package av

import (
	"bytes"
	"os"
	"regexp"
	"testing"
)

func TestFFmpegStillSaysEachPhraseThatWeMatch(t *testing.T) {
	loaded, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		t.Skip("this system does not list the libraries that are loaded")
	}
	libraries := map[string][]byte{}
	for _, p := range phrases() {
		if libraries[p.library] == nil {
			path := regexp.MustCompile(`/.*/lib` + p.library + `\.so.*`).Find(loaded)
			if libraries[p.library], err = os.ReadFile(string(path)); err != nil {
				t.Fatalf("lib%s: %v", p.library, err)
			}
		}
		if !bytes.Contains(libraries[p.library], []byte(p.words)) {
			t.Errorf("lib%s no longer says %q; find what it says now, and change log_phrases.h", p.library, p.words)
		}
	}
}
