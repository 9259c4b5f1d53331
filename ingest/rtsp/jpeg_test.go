package rtsp_test

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	stdjpeg "image/jpeg"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/pion/rtp"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/ingest/jpeg"
	"github.com/streamd-io/streamd/ingest/rtsp"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

// stating puts a size into each packet, in RFC 2435's units of eight pixels.
func stating(width, height byte) testmedia.Quirk {
	return testmedia.Quirk{Packets: func(_ *testmedia.Visit, _ int, packets []*rtp.Packet) []*rtp.Packet {
		for _, p := range packets {
			p.Payload[6], p.Payload[7] = width, height
		}
		return packets
	}}
}

func TestAJPEGOverTheLimitOfRTPHasItsTrueSizeOrIsRefused(t *testing.T) {
	t.Parallel()
	const width, height = 2560, 64
	footage := testmedia.Footage{Codec: "mjpeg", Size: fmt.Sprintf("%dx%d", width, height)}.Film(t)
	clean := CleanFrames(t, footage)
	// The test camera's encoder refuses such a width, so it is shown the one that wraps to the same.
	narrowed := testmedia.Quirk{Units: func(_ *testmedia.Visit, _ int, units [][]byte) [][]byte {
		header, _ := jpeg.Split(units[0])
		jpeg.Find(header, jpeg.SOF0).Body[3] %= 8
		return units
	}}
	announcing := func(line string) testmedia.Quirk {
		return testmedia.Quirk{SDP: func(_ *testmedia.Visit, sdp string) string { return sdp + line + "\r\n" }}
	}
	type quirks = []testmedia.Quirk
	for name, c := range map[string]struct {
		quirks            quirks
		byFFmpeg, refused bool
	}{
		"wrapped":                      {},
		"wrapped, by FFmpeg":           {byFFmpeg: true},
		"ONVIF":                        {quirks: quirks{testmedia.ONVIFExtension}},
		"x-dimensions":                 {quirks: quirks{stating(0, 0), announcing("a=x-dimensions:2560,64")}},
		"framesize":                    {quirks: quirks{stating(255, height/8), announcing("a=framesize:26 2560-64")}},
		"wrapped, and a stale one":     {quirks: quirks{announcing("a=x-dimensions:1280,128")}},
		"no size":                      {quirks: quirks{stating(0, 0)}, refused: true},
		"the greatest size":            {quirks: quirks{stating(255, height/8)}, refused: true},
		"the greatest size, by FFmpeg": {quirks: quirks{stating(255, height/8)}, byFFmpeg: true, refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			camera := &testmedia.OddCamera{
				Footage: footage, Quirks: append(quirks{narrowed}, c.quirks...), PacketBytes: 1400, Pace: time.Millisecond,
			}
			options := Options{Source: camera.Start(t).URL, RTSPClient: ingest.ClientOwn, Lossless: true}
			if c.byFFmpeg {
				options.RTSPClient = ingest.ClientFFmpeg
			}
			frames, err := Read(t, options, 3)
			if c.refused != (ingest.Reason(err) == failure.Unsupported) || c.refused != (len(frames) == 0) {
				t.Fatalf("got %d frames, and %v", len(frames), err)
			}
			if c.refused && !errors.Is(err, jpeg.ErrSize) {
				t.Errorf("the cause is %v", err)
			}
			for _, frame := range frames {
				if _, isClean := clean[frame.Sum]; !isClean {
					t.Errorf("a frame of %dx%d is wrong", frame.Format.Width, frame.Format.Height)
				}
			}
		})
	}
}

func sumOf(t *testing.T, picture []byte) uint32 {
	path := filepath.Join(t.TempDir(), "picture.jpg")
	Must(t, os.WriteFile(path, picture, 0o600))
	return ReadAll(t, Options{Source: path})[0].Sum
}

// FFmpeg's reader is the judge of which tables a Q stands for.
func TestAJPEGWithStandardTablesIsFFmpegs(t *testing.T) {
	t.Parallel()
	footage := testmedia.Footage{Codec: "mjpeg", Size: "160x120"}.Film(t)
	for _, quality := range []byte{1, 49, 75, 99} {
		standard := testmedia.Quirk{Packets: func(_ *testmedia.Visit, _ int, packets []*rtp.Packet) []*rtp.Packet {
			for _, p := range packets {
				p.Payload[5] = quality
			}
			packets[0].Payload = slices.Delete(packets[0].Payload, 8, 8+4+int(packets[0].Payload[11]))
			return packets
		}}
		still := testmedia.Quirk{Units: func(*testmedia.Visit, int, [][]byte) [][]byte { return footage.Units(0) }}
		camera := &testmedia.OddCamera{Footage: footage, Quirks: []testmedia.Quirk{still, standard}, Pace: time.Millisecond}
		ours, err := Read(t, Options{Source: camera.Start(t).URL, RTSPClient: ingest.ClientOwn}, 1)
		Must(t, err)
		theirs, err := Read(t, Options{Source: camera.URL, RTSPClient: ingest.ClientFFmpeg}, 1)
		Must(t, err)
		if ours[0].Sum != theirs[0].Sum {
			t.Errorf("the pictures differ at Q %d", quality)
		}
	}
}

func TestONVIFsExtensionMayBringAWholeHeaderInSeveralPackets(t *testing.T) {
	grey, random := image.NewGray(image.Rect(0, 0, 43, 2101)), rand.NewChaCha8([32]byte{})
	_, _ = random.Read(grey.Pix)
	var file bytes.Buffer
	Must(t, stdjpeg.Encode(&file, grey, &stdjpeg.Options{Quality: 30}))
	_, scan := jpeg.Split(file.Bytes())
	header := file.Bytes()[len(jpeg.Start) : file.Len()-len(scan)]
	packets := []*rtp.Packet{
		{Header: rtp.Header{Extension: true, ExtensionProfile: 0xffd8}, Payload: make([]byte, 8)},
		{Header: rtp.Header{Extension: true, ExtensionProfile: 0xffff, SequenceNumber: 1}},
		{Header: rtp.Header{Marker: true, SequenceNumber: 2}, Payload: append(make([]byte, 8), scan...)},
	}
	Must(t, packets[0].SetExtension(0, header[:100]))
	Must(t, packets[1].SetExtension(0, header[100:]))
	if sumOf(t, rtsp.AssembleJPEG(packets)) != sumOf(t, file.Bytes()) {
		t.Error("the picture has changed")
	}
}
