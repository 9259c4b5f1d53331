package ingest_test

import (
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/streamd-io/streamd/test/testmedia"
)

var streamdPatience = flag.Duration("differential.patience", 2*time.Minute, "how long streamd has to match ffmpeg")

// run returns which of the verdicts it is.
func (tr trial) run(t *testing.T, f film, ffmpegPatience time.Duration) string {
	want := tr.start(t, f).viewWithFFmpeg(t, ffmpegPatience)
	tr.excuse(&want)
	patience := *streamdPatience
	if !want.hasPlayed {
		patience = 3 * time.Second // only to look for wrong frames
	}
	got := tr.start(t, f).viewWithStreamd(t, want, patience)
	report := fmt.Sprintf("%s\nffmpeg  %s\nstreamd %s", tr, want, got)
	switch {
	case got.wrong > 0:
		t.Errorf("a frame is wrong and not marked: %s", report)
	case !got.best.matches(want):
		t.Errorf("streamd has fewer whole frames: %s", report)
	case !want.hasPlayed:
		t.Log(report)
		return map[bool]string{true: onlyStreamd, false: neither}[got.best.hasPlayed]
	case got.byFFmpeg != nil:
		t.Log(report)
		return byFFmpegsClient
	default:
		return byOurClient
	}
	return failed
}

// The verdicts of a trial.
const (
	byOurClient     = "played by our own client"
	byFFmpegsClient = "needed FFmpeg's client"
	onlyStreamd     = "played by streamd and not by ffmpeg"
	neither         = "played by neither"
	failed          = "failed"
)

// runTrials runs more at once than t.Parallel would, since they mostly wait.
func runTrials(t *testing.T, trials []trial, ffmpegPatience time.Duration) {
	var mutex sync.Mutex
	films, verdicts := map[[2]string]film{}, map[string]int{}
	filmFor := func(footage testmedia.Footage) film {
		mutex.Lock()
		defer mutex.Unlock()
		key := [2]string{footage.Codec, footage.Tuning}
		if films[key].Footage == nil {
			films[key] = filmOf(t, footage)
		}
		return films[key]
	}
	var running sync.WaitGroup
	places := make(chan struct{}, 12)
	for _, tr := range trials {
		places <- struct{}{}
		running.Go(func() {
			defer func() { <-places }()
			t.Run(strings.ReplaceAll(tr.name, "/", " "), func(t *testing.T) {
				verdict := tr.run(t, filmFor(tr.footage), ffmpegPatience)
				mutex.Lock()
				defer mutex.Unlock()
				verdicts[verdict]++
			})
		})
	}
	running.Wait()
	for _, verdict := range []string{byOurClient, byFFmpegsClient, onlyStreamd, neither, failed} {
		t.Logf("%4d %s", verdicts[verdict], verdict)
	}
	compared := verdicts[byOurClient] + verdicts[byFFmpegsClient]
	if compared+5 < verdicts[onlyStreamd]+verdicts[neither] {
		t.Error("ffmpeg has played too few of the cameras for this to mean much")
	}
}

func seededTrials(first, last int) (trials []trial) {
	for seed := first; seed <= last; seed++ {
		trials = append(trials, trialOf(seed))
	}
	return trials
}

func TestStreamdPlaysWhatFFmpegPlays(t *testing.T) { runTrials(t, seededTrials(1, 24), 8*time.Second) }

func TestFFmpegsClientMeetsTheCamerasThatItWouldGetWrong(t *testing.T) {
	var trials []trial
	for _, quirk := range quirks {
		if quirk.Name == "every track must be set up" || quirk.Name == "JPEG with 16-bit tables" {
			both := []testmedia.Quirk{quirk, testmedia.HangsUpOnUs}
			trials = append(trials, trial{name: quirk.Name, footage: testmedia.Footage{Codec: "mjpeg"}, quirks: both})
		}
	}
	if len(trials) != 2 {
		t.Fatal("a quirk has another name")
	}
	runTrials(t, trials, 8*time.Second)
}
