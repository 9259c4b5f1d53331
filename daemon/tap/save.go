package tap

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image/jpeg"
	"image/png"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/daemon/preview"
)

// Save writes the picture of the snapshot on a subject as a PNG or a JPEG, and says so in a line.
func Save(ctx context.Context, conn *nats.Conn, subject, path string, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	snapshot, err := client.Snapshot(ctx, conn, subject)
	if errors.Is(err, nats.ErrNoResponders) {
		const hint = "name a running stream, not a batch, as in `streamd tap gate --save gate.png`"
		return fmt.Errorf("no daemon answers on %s; %s", subject, hint)
	}
	if err != nil {
		return err
	}
	picture, err := preview.Draw(snapshot, preview.View{Width: math.MaxInt})
	if err != nil {
		return err
	}
	var file bytes.Buffer
	if strings.EqualFold(filepath.Ext(path), ".png") {
		err = png.Encode(&file, picture)
	} else {
		err = jpeg.Encode(&file, picture, &jpeg.Options{Quality: 90})
	}
	if err == nil {
		err = os.WriteFile(path, file.Bytes(), 0o666)
	}
	if found, _ := snapshot.Detections(); err == nil {
		fmt.Fprintf(out, "%s: frame %d, boxes: %d\n", path, snapshot.Samples[0].Index, len(found))
	}
	return err
}
