package demux_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

func bytesRead(t *testing.T) (count int) {
	_, err := fmt.Sscanf(string(testmedia.ReadFile(t, "/proc/self/io")), "rchar: %d", &count)
	Must(t, err)
	return count
}

func TestADatasetReadsNoPaddingForEachClip(t *testing.T) {
	const size, clips = 8 << 20, 6
	path := testmedia.WriteFile(t, "padded.ts", testmedia.ReadFile(t, "testdata/zero-padded.ts"))
	Must(t, os.Truncate(path, size))
	listed, err := index(t, path)
	Must(t, err)
	before := bytesRead(t)
	for range clips {
		source, err := ingest.New(Options{Source: path})
		Must(t, err)
		recording, err := source.Open(listed)
		Must(t, err)
		Must(t, recording.Read(t.Context(), []int{39}, func(*tensor.Frame) error { return nil }))
		recording.Close()
	}
	if read := bytesRead(t) - before; read > 2*size {
		t.Errorf("%d bytes were read", read)
	}
}

func TestAFollowedFileTakesTheTimeoutThatAnyFileDoes(t *testing.T) {
	options := Options{Source: testmedia.Clip(t, "n.mp4", 5, 10), Live: new(true)}
	options.FFmpeg = map[string]string{"rw_timeout": "1000000"}
	WantNumbers(t, View(t, options).Until(-1), Span(0, 4))
}
