//go:build long

package ingest_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/streamd-io/streamd/test/testmedia"
)

var differentialSeeds = flag.Int("differential.seeds", 400, "how many cameras to draw")

// This is long enough for ffmpeg to give up on UDP, and try TCP.
const longFFmpegPatience = 20 * time.Second

// trialsOf gives a quirk each transport, and each codec if it touches the video.
func trialsOf(quirk testmedia.Quirk) (trials []trial) {
	for _, codec := range []string{"h264", "hevc", "mjpeg"} {
		for _, transports := range [][2]string{{"TCP", "UDP"}, {"UDP", "TCP"}} {
			transport := transports[0]
			tr := trial{name: fmt.Sprintf("%s %s %s", quirk.Name, codec, transport), refuses: transports[1]}
			tr.footage.Codec = codec
			if codec == "h264" && transport == "TCP" || codec == "hevc" && transport == "UDP" {
				tr.footage.Tuning = "slices=3"
			}
			if tr.admits(quirk) {
				tr.quirks = []testmedia.Quirk{quirk}
				trials = append(trials, tr)
			}
		}
		if len(trials) > 0 && quirk.Units == nil && quirk.Packets == nil && quirk.Numbered == nil {
			break
		}
	}
	return trials
}

func TestLongStreamdPlaysEachQuirkThatFFmpegPlays(t *testing.T) {
	var trials []trial
	for _, quirk := range quirks {
		trials = append(trials, trialsOf(quirk)...)
	}
	for _, quirk := range testmedia.WebQuirks {
		footage := testmedia.Footage{Codec: "mjpeg"}
		trials = append(trials, trial{name: quirk.Name + " HTTP", footage: footage, webQuirks: []testmedia.WebQuirk{quirk}})
	}
	runTrials(t, trials, longFFmpegPatience)
}

func TestLongStreamdPlaysWhatFFmpegPlays(t *testing.T) {
	runTrials(t, seededTrials(1, *differentialSeeds), longFFmpegPatience)
}
