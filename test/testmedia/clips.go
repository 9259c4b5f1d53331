// Package testmedia makes clips and cameras for tests, with the ffmpeg program and on loopback.
package testmedia

import (
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// FFmpeg runs ffmpeg with arguments that spaces separate, and returns the path of the file it wrote.
func FFmpeg(t testing.TB, name, arguments string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	arguments = reproducible(arguments)
	args := slices.Concat([]string{"-nostdin", "-v", "error"}, strings.Fields(arguments), []string{"file:" + path})
	if out, err := exec.Command("ffmpeg", args...).CombinedOutput(); err != nil {
		t.Fatalf("ffmpeg %s: %v\n%s", arguments, err, out)
	}
	return path
}

// reproducible adds the arguments that keep the processor and the number of cores from changing what ffmpeg writes.
func reproducible(arguments string) string {
	// A second -x265-params or -x264-params would replace the caller's. -x264opts adds to it.
	arguments = strings.ReplaceAll(arguments, "-x265-params ", "-x265-params pools=4:info=0:")
	return "-cpuflags 0 -cpucount 1 " + arguments + " -threads 1 -x264opts cpu-independent"
}

// Numbered is a filter graph of up to 55 grey frames that identify themselves: frame N has luma 16+4N.
func Numbered(frames, rate int) string {
	return fmt.Sprintf("color=gray:s=64x48:r=%d,trim=end_frame=%d,geq=lum=16+4*N:cb=128:cr=128", rate, frames)
}

// H264 encodes numbered frames almost without loss, with B-frames and a keyframe every ten.
const H264 = " -c:v libx264 -pix_fmt yuv420p -qp 1 -g 10 -sc_threshold 0 -bf 2"

// Clip writes numbered frames as H.264.
func Clip(t testing.TB, name string, frames, rate int) string {
	t.Helper()
	return FFmpeg(t, name, "-f lavfi -i "+Numbered(frames, rate)+H264)
}

// Number tells which numbered frame has an RGB value from 0 to 255.
func Number(value float64) int { return int(math.Round(value * 219 / 255 / 4)) }
