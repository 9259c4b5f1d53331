package av_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

// message is a display orientation SEI message. The turn is anticlockwise, and follows the flips.
type message struct {
	degrees                     uint32
	flipX, flipY, once, cancels bool
}

func (m message) unit(codec string) []byte {
	bits := m.degrees << 16 / 360 << 5
	if m.flipX {
		bits |= 1 << 22
	}
	if m.flipY {
		bits |= 1 << 21
	}
	header, lasting := []byte{6}, map[bool]uint32{true: 0b10100, false: 0b01001}
	if codec == "hevc" {
		header, lasting = []byte{39 << 1, 1}, map[bool]uint32{true: 0b01000, false: 0b11000}
	}
	bits |= lasting[m.once]
	payload := []byte{47, 3, byte(bits >> 16), byte(bits >> 8), byte(bits), 0x80}
	if m.cancels {
		payload = []byte{47, 1, 0xc0, 0x80}
	}
	return slices.Concat([]byte{0, 0, 1}, header, payload)
}

// bareStream has 50 frames of one slice each, and an IDR picture every ten.
func bareStream(t *testing.T, codec string) []byte {
	const frames, keyframes = "-f lavfi -i testsrc=s=64x48:r=10:d=5 -pix_fmt yuv420p ", "keyint=10:scenecut=0:bframes=0"
	encoder := "-x264-params " + keyframes
	if codec == "hevc" {
		encoder = "-x265-params log-level=none:open-gop=0:" + keyframes
	}
	return testmedia.ReadFile(t, testmedia.FFmpeg(t, "bare."+codec, frames+encoder))
}

// withMessages puts each before its frame, and returns the path of a file of the given name.
func withMessages(t *testing.T, name, codec string, bare []byte, messages map[int]message) string {
	units := bytes.Split(bare, []byte{0, 0, 1})
	stream, frame := units[0], 0
	for _, unit := range units[1:] {
		if codec == "h264" && unit[0]&0x1f <= 5 || codec == "hevc" && unit[0]>>1 < 32 {
			if m, has := messages[frame]; has {
				stream = slices.Concat(stream, m.unit(codec))
			}
			frame++
		}
		stream = slices.Concat(stream, []byte{0, 0, 1}, unit)
	}
	return testmedia.FFmpeg(t, name, "-r 10 -i "+testmedia.WriteFile(t, "bare."+codec, stream)+" -c copy")
}

// turnsOf lists the frames at which the orientation changes, and by how many degrees they are turned anticlockwise.
func turnsOf(frames []Seen) string {
	degrees := map[tensor.Orientation]string{
		{}: "0", {FlipX: true, Transpose: true}: "90",
		{FlipX: true, FlipY: true}: "180", {FlipY: true, Transpose: true}: "270",
	}
	var changes []string
	for i, frame := range frames {
		if o := frame.Format.Orientation; i == 0 || o != frames[i-1].Format.Orientation {
			changes = append(changes, fmt.Sprintf("%d:%s", i, degrees[o]))
		}
	}
	return strings.Join(changes, " ")
}

func TestAnOrientationMessageTurnsEveryFrame(t *testing.T) {
	t.Parallel()
	const path = "testdata/sei-rotation.ts"
	frames := readEveryWay(t, Options{Source: path})
	wantSize(t, frames[39].Format, 64, 96)
	wantPixels(t, frames, "-i "+path)
	wantPixels(t, readEveryWay(t, Options{Source: path, Picture: asStored}), "-noautorotate -i "+path)
}

func TestAnOrientationMessageLastsAsLongAsItSays(t *testing.T) {
	t.Parallel()
	left, over := message{degrees: 90}, message{degrees: 180}
	for _, codec := range []string{"h264", "hevc"} {
		t.Run(codec, func(t *testing.T) {
			t.Parallel()
			bare := bareStream(t, codec)
			for want, messages := range map[string]map[int]message{
				"0:90":                  {0: left},
				"0:0 5:90 17:180 33:0":  {5: left, 17: over, 33: {cancels: true}},
				"0:90 12:180 13:0":      {0: left, 12: {degrees: 180, once: true}},
				"0:90 30:0":             {0: left, 10: left, 20: left}, // as when an upright recording is joined on
				"0:180 20:0 40:90":      {0: over, 20: {}, 40: left},
				"0:90 10:180":           {0: left, 10: over},
				"0:90 1:0 10:270 49:90": {0: {degrees: 90, once: true}, 10: {degrees: 275}, 49: left},
			} {
				path := withMessages(t, "turned.mp4", codec, bare, messages)
				if got := turnsOf(readEveryWay(t, Options{Source: path})); got != want {
					t.Errorf("got the turns %s, want %s", got, want)
				}
			}
		})
	}
}

func TestAFollowedRecordingKeepsItsTurnAfterAStall(t *testing.T) {
	t.Parallel()
	path := withMessages(t, "turned.flv", "h264", bareStream(t, "h264"), map[int]message{0: {degrees: 90}})
	whole := testmedia.ReadFile(t, path)
	Must(t, os.Truncate(path, int64(testmedia.Packets(t, path)[25].Middle())))
	v := View(t, Options{Source: path, Live: new(true), StallTimeout: 40 * time.Millisecond, Clock: &ManualClock{}})
	frames := v.Until(-1)
	<-v.Ended
	Must(t, os.WriteFile(path, whole, 0o600))
	frames = append(frames, v.Again().Until(-1)...)
	if got := turnsOf(frames); got != "0:90" || len(frames) != 50 {
		t.Errorf("got %d frames, with the turns %s", len(frames), got)
	}
}

func TestMessagesFlipAsInFFmpegAndGiveWayToTheContainer(t *testing.T) {
	t.Parallel()
	for _, codec := range []string{"h264", "hevc"} {
		t.Run(codec, func(t *testing.T) {
			t.Parallel()
			bare, path := bareStream(t, codec), ""
			for _, m := range []message{
				{flipX: true}, {flipY: true}, {degrees: 90, flipX: true}, {degrees: 90, flipY: true},
				{degrees: 180, flipX: true}, {degrees: 270, flipX: true, flipY: true}, {degrees: 270},
			} {
				path = withMessages(t, "turned.mp4", codec, bare, map[int]message{0: m})
				frames, err := Read(t, Options{Source: path}, 12)
				Must(t, err)
				wantPixels(t, frames, "-i "+path+" -frames:v 12")
			}
			both := testmedia.FFmpeg(t, "both.mp4", "-display_rotation 180 -i "+path+" -c copy")
			for want, options := range map[string]Options{"0:180": {Source: both}, "0:0": {Source: both, Picture: asStored}} {
				if got := turnsOf(readEveryWay(t, options)); got != want {
					t.Errorf("with a matrix too, got the turns %s, want %s", got, want)
				}
			}
		})
	}
}

const turningFilter = " -bsf:v h264_metadata=display_orientation=insert:rotate=90"

func TestAMessageAfterTheSlicesTurnsTheirPicture(t *testing.T) {
	t.Parallel()
	const withoutSEI = " -c copy -bsf:v filter_units=remove_types=6"
	bare := testmedia.FFmpeg(t, "bare.mp4", "-i "+testmedia.Clip(t, "n.mp4", 30, 10)+withoutSEI)
	path := testmedia.FFmpeg(t, "late.mp4", "-i "+bare+" -c copy"+turningFilter)
	if got := turnsOf(readEveryWay(t, Options{Source: path})); got != "0:90" {
		t.Errorf("got the turns %s", got)
	}
}

func TestFramesThatAreShownBeforeAMessageKeepTheirTurn(t *testing.T) {
	t.Parallel()
	footage := testmedia.Footage{Tuning: "bframes=3:b-adapt=0:open-gop=1" + turningFilter}.Film(t)
	payload := func(m message) []byte { return m.unit("h264")[4:9] }
	file := bytes.Replace(testmedia.ReadFile(t, footage.Path), payload(message{degrees: 90}), payload(message{}), 2)
	path := testmedia.WriteFile(t, "open.ts", file)
	if got := turnsOf(readEveryWay(t, Options{Source: path})); got != "0:0 20:90" {
		t.Errorf("got the turns %s", got)
	}
}

func TestACamerasMessagesTurnItsFrames(t *testing.T) {
	t.Parallel()
	footage := testmedia.Footage{Tuning: "pic-struct=1" + turningFilter}.Film(t)
	for want, options := range map[string]Options{"0:90": {}, "0:0": {Picture: asStored}} {
		camera := (&testmedia.Camera{Footage: footage}).Start(t)
		options.Source, options.RTSPClient = camera.URL, ingest.ClientOwn
		viewing := View(t, options)
		camera.Viewer()
		camera.Send(0, 25)
		if frames := viewing.Until(24); turnsOf(frames) != want || len(frames) != 25 {
			t.Errorf("%d frames have the turns %s, want %s", len(frames), turnsOf(frames), want)
		}
	}
}

func TestEachPictureOfASequenceHasItsOwnOrientation(t *testing.T) {
	t.Parallel()
	const exif = "\xff\xe1\x00\x22Exif\x00\x00MM\x00*\x00\x00\x00\x08" +
		"\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00%c\x00\x00\x00\x00\x00\x00"
	plain := testmedia.ReadFile(t, testmedia.FFmpeg(t, "one.jpg", "-f lavfi -i testsrc2=s=64x48 -frames:v 1"))
	folder := t.TempDir()
	for i, tag := range []byte{6, 0, 3, 1, 8, 0} {
		picture := plain
		if tag != 0 {
			picture = slices.Concat(plain[:2], fmt.Appendf(nil, exif, tag), plain[2:])
		}
		Must(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".jpg")), picture, 0o600))
	}
	if got := turnsOf(ReadAll(t, Options{Source: folder + "/*.jpg"})); got != "0:270 1:0 2:180 3:0 4:90 5:0" {
		t.Errorf("got the turns %s", got)
	}
	if got := turnsOf(ReadAll(t, Options{Source: folder + "/*.jpg", Picture: asStored})); got != "0:0" {
		t.Errorf("as stored, got the turns %s", got)
	}
}
