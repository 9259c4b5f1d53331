package sink

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/streamd-io/streamd/internal/wire"
)

func TestAFolderTakesEachMessageWholeOrNotAtAll(t *testing.T) {
	root := t.TempDir()
	route := Route{Folder: "stream/output"}
	send := func(seq uint64, isJSON bool) error {
		message := wire.Message{JSON: isJSON}
		message.Seq = seq
		message.Body.Data = fmt.Append(nil, seq)
		return Folder(root).Send(route, message)
	}
	must(t, send(0, false))
	must(t, send(1, true))
	for name, want := range map[string]string{"00000000.safetensors": "0", "00000001.json": "1"} {
		if got, err := os.ReadFile(filepath.Join(root, route.Folder, name)); string(got) != want {
			t.Errorf("%s holds %q (%v)", name, got, err)
		}
	}

	must(t, os.Mkdir(Folder(root).Path(route, 2, false)+".partial", 0o700)) // so that the write fails
	err := send(2, false)
	if entries, _ := os.ReadDir(filepath.Join(root, route.Folder)); err == nil || len(entries) != 2 {
		t.Errorf("a failed write gives %v, and leaves %v", err, entries)
	}
}
