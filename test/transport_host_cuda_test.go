//go:build cuda

package test

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/streamd-io/streamd/internal/wire"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmodel"
	"github.com/streamd-io/streamd/test/testnats"
)

// These tests are of what needs the tensors of transport: cuda on the host.

func TestCUDATransportChangesNoExportAndNoModelInTheDaemon(t *testing.T) {
	t.Parallel()
	model := testmodel.Means(tensor.Uint8, 1, 3, 8, 8).Write(t, t.TempDir(), "means.onnx")
	const config = `device: cuda
defaults: {source: "lavfi:testsrc2=s=32x32:r=4:d=1", transport: %s}
streams: {plain: {}, means: {pipeline: [resize: {width: 8, height: 8}, layout: nchw, onnx: %q]}}`
	want := export(t, configFilef(t, config, "inline", model))
	got := export(t, configFilef(t, config, "cuda", model))
	for _, stream := range []string{"plain", "means"} {
		bodies := exported(t, got, stream)
		if len(bodies) != 4 || !slices.EqualFunc(bodies, exported(t, want, stream), bytes.Equal) {
			t.Errorf("the %d messages of %s differ from those of inline", len(bodies), stream)
		}
	}
}

func TestCUDATransportGoesByFetchWhileEverySlotIsHeld(t *testing.T) {
	t.Parallel()
	const stream = "streams: {s: {source: 'lavfi:color=0x204060:s=2x2:r=20,format=rgb24', transport: cuda}}"
	p := startDaemon(t, freePorts+"device: cuda\nshm: {folder: %s, slots: 2}\n"+stream, t.TempDir())
	next := listen(t, p.natsURL(), "streamd.frames.s")
	file, err := os.Open(fromJSON[wire.Reference](t, next().Data).Path)
	must(t, err)
	defer file.Close()
	testnats.Eventually(t, "all slots are locked", func() bool {
		return unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: 2}) == nil
	})
	p.await("every slot of GPU memory is in use")

	reader := wire.Reader{Conn: testnats.Connect(t, p.natsURL()), Limit: wire.MaxBody}
	var body []byte
	testnats.Eventually(t, "a tensor is fetched", func() bool {
		message := next()
		body, _, err = reader.Read(t.Context(), message)
		return err == nil && message.Header.Get(wire.HeaderBody) == wire.Fetched
	})
	if got := decode(t, body).Tensors["image"].Data; !bytes.Equal(got, bytes.Repeat([]byte{0x20, 0x40, 0x60}, 4)) {
		t.Errorf("got %v", got)
	}
	must(t, file.Close())
	testnats.Eventually(t, "tensors stay on the GPU again", func() bool {
		return next().Header.Get(wire.HeaderBody) == wire.OnDevice
	})
	start(t, "tap", "--url", p.natsURL(), "--count", "1").exits(0, "uint8")
	p.terminate()
}
