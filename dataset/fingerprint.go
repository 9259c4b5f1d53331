package dataset

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"
	"regexp"
	"runtime/debug"
	"slices"

	"github.com/streamd-io/streamd/ingest"
)

// Parts are all that a batch's bytes depend on beside its order.
type Parts struct {
	Files    string `json:"files"`
	Columns  string `json:"columns,omitempty"`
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

func shortSum(h hash.Hash) string { return fmt.Sprintf("%x", h.Sum(nil)[:8]) }

// indexSums stand for the videos' content.
type indexSums map[*video][sha256.Size]byte

func (d *Dataset) sumIndexes() indexSums {
	sums := indexSums{}
	for _, it := range d.items {
		if _, known := sums[it.video]; !known {
			sums[it.video] = sha256.Sum256(it.video.index)
		}
	}
	return sums
}

// sumColumns returns "" if no row has any.
func (d *Dataset) sumColumns() string {
	if !slices.ContainsFunc(d.items, func(it item) bool { return it.Columns.Size() > 0 }) {
		return ""
	}
	columns := sha256.New()
	for _, it := range d.items {
		fmt.Fprintf(columns, "%q\n", it.Columns.Map())
	}
	return shortSum(columns)
}

// fingerprint goes by the videos' content and not by their times or folder, so that copies on two hosts agree.
// Stored checkpoints have Files and Config, so a key enters those only where it changes a batch.
func (d *Dataset) fingerprint(ownClasses []string, sums indexSums) Parts {
	files := sha256.New()
	fmt.Fprintf(files, "%q\n", ownClasses) // other datasets' matter only if they move a label
	for _, it := range d.items {
		fmt.Fprintf(files, "%q %d %d %d %x\n", it.Name, it.Label, it.Start, it.End, sums[it.video])
		if d.MultiLabel {
			fmt.Fprintln(files, it.Labels)
		}
	}
	build, _ := debug.ReadBuildInfo()
	ffmpeg, _ := ingest.FFmpegVersion()
	return Parts{
		Files:    shortSum(files),
		Columns:  d.sumColumns(),
		Config:   d.configDigest(d.effectiveSampling()),
		Version:  fmt.Sprintf("streamd %s, FFmpeg %s", build.Main.Version, ffmpeg),
		Executor: d.executorKind() + d.frameCache.roundingPrint(),
		Decoder:  d.Decoder,
	}
}

func (d *Dataset) configDigest(sampling Sampling) string {
	config := []any{sampling, d.Pipeline.String()}
	if d.PictureSettings != ingest.DefaultPictureSettings {
		config = append(config, d.PictureSettings)
	}
	if d.MultiLabel {
		config = append(config, "multi_label", len(d.ClassNames))
	}
	return digest(append(config, d.batchingPrint()...)...)
}
