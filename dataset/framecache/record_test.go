package framecache

import (
	"bytes"
	"os"
	"testing"
	"time"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/plantest"
)

func TestARecordHasItsFramesFormatAndTime(t *testing.T) {
	var parser Parser
	for _, name := range []string{"yuv420p", "yuv420p", "p010", "yuv444p16", "yuv411p", "gray", "bgra", "yuyv422"} {
		format := plantest.Format(name, 33, tensor.MaxSide)
		format.Matrix, format.PixelAspect, format.Orientation.Transpose = tensor.BT2020, 10./11, true
		pixels, frame := parser.Parse(append([]byte("pixels"), Trailer(format, -time.Second)...))
		if string(pixels) != "pixels" || frame == nil || frame.Format != format || frame.PTS != -time.Second {
			t.Errorf("%s: got %q, %+v", name, pixels, frame)
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(append([]byte("pixels"), Trailer(plantest.Format("nv12", 2, 2), 1)...))
	f.Add(Trailer(tensor.Format{}, 0))
	f.Add(make([]byte, endBytes))
	f.Fuzz(func(t *testing.T, record []byte) {
		pixels, frame := new(Parser).Parse(record)
		if frame == nil {
			return
		}
		source := plan.FrameSource(frame.Format)
		rowBytes, rows := source.Extent(source.Components[0].Plane)
		if rowBytes < 1 || rows < 1 || !bytes.HasPrefix(record, pixels) {
			t.Errorf("%+v is taken", frame.Format)
		}
	})
}

func FuzzChunk(f *testing.F) {
	d := open(f, f.TempDir(), room(1), 0, 1)
	d.epoch(f, 0)
	path := d.pathOf(keyOf(0), 0) + chunkSuffix
	sound, err := os.ReadFile(path)
	must(f, err)
	f.Add(sound)
	f.Add(sound[:headerBytes])
	vast := header{Key: keyOf(0)}
	vast.Records[1].Length = 1<<32 - 1
	f.Add(vast.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		must(t, os.WriteFile(path, data, 0o600))
		if d.has(t, 0) != bytes.Equal(data, sound) {
			t.Error("only the file that was written may be taken, and it must be")
		}
	})
}
