package dataset

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"runtime/debug"

	"github.com/streamd-io/streamd/ingest"
)

// Parts are all that a batch's bytes depend on beside its order.
type Parts struct {
	Files    string `json:"files"`
	Config   string `json:"config"`
	Version  string `json:"version"`
	Executor string `json:"executor"`
	Decoder  string `json:"decoder"`
}

// Sum returns the fingerprint.
func (p Parts) Sum() string { return digest(p) }

func digest(values ...any) string {
	text, _ := json.Marshal(values) // finite numbers and text always encode
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:8])
}

var gpuNumber = regexp.MustCompile(`^cuda:\d+`)

// fingerprint goes by the videos' content and not by their times or folder, so that copies on two hosts agree.
func (d *Dataset) fingerprint() Parts {
	files := sha256.New()
	sums := map[*video][sha256.Size]byte{}
	fmt.Fprintf(files, "%q\n", d.ClassNames)
	for _, it := range d.items {
		if _, known := sums[it.video]; !known {
			sums[it.video] = sha256.Sum256(it.video.index)
		}
		fmt.Fprintf(files, "%q %d %d %d %x\n", it.Name, it.Label, it.Start, it.End, sums[it.video])
	}
	build, _ := debug.ReadBuildInfo()
	ffmpeg, _ := ingest.FFmpegVersion()
	config := []any{d.Sampling, d.Pipeline.String()}
	if d.PictureSettings != ingest.DefaultPictureSettings { // so that stored checkpoints still match
		config = append(config, d.PictureSettings)
	}
	return Parts{
		Files:    fmt.Sprintf("%x", files.Sum(nil)[:8]),
		Config:   digest(config...),
		Version:  fmt.Sprintf("streamd %s, FFmpeg %s", build.Main.Version, ffmpeg),
		Executor: gpuNumber.ReplaceAllString(d.executor.Name(), "cuda"),
		Decoder:  d.Decoder,
	}
}
