package test

import (
	"bytes"
	"os"
	"testing"

	"github.com/streamd-io/streamd/client"
)

func TestADurableUnderAWildcardAwaitsAFileOfAnotherName(t *testing.T) {
	t.Parallel()
	config, url := embeddedStore(t, "folder: results", numberedFile(t, 5))
	for run := range 2 {
		daemon := start(t, "run", config)
		reader := readDurably(t, url, "shop", "detections.>", client.UntilEnd())
		if run == 0 {
			servePatiently(t, url, numberOf)
		}
		reader.want(0, 5)
		reader.wantEnd(0)
		daemon.exits(0)

		text, err := os.ReadFile(config)
		must(t, err)
		must(t, os.WriteFile(config, bytes.Replace(text, []byte("{s: "), []byte("{next: "), 1), 0o600))
	}
}
