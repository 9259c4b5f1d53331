package demux_test

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func TestAMultipartFilesLastBoundaryIsNoDamage(t *testing.T) {
	parts, err := os.ReadFile(testmedia.FFmpeg(t, "a", "-f lavfi -i testsrc2=s=64x48 -frames:v 10 -f mpjpeg"))
	Must(t, err)
	closed := slices.Concat(bytes.TrimSpace(parts), []byte("--\r\n"))
	for name, data := range map[string][]byte{"open": parts, "closed": closed} {
		frames, err := Read(t, Options{Source: testmedia.WriteFile(t, "a.mjpg", data)}, -1)
		if len(frames) != 10 || err != nil {
			t.Errorf("%s: got %d frames, and %v", name, len(frames), err)
		}
		_, err = Read(t, Options{Source: testmedia.WriteFile(t, "a.mjpg", data[:len(data)-300])}, -1)
		if ingest.Reason(err) != failure.Damaged {
			t.Errorf("%s, cut short: got %v", name, err)
		}
	}
}
