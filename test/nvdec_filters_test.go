//go:build cuda

package test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

func TestCUDANVDECFramesAreFilteredAsThoseOfSoftware(t *testing.T) {
	clips := withNVDEC(t)
	exact := string(testmedia.ReadFile(t, "../cuda/bundle/exact.x264"))
	interlace := " -vf crop=200:148:0:0,setfield=tff -flags +ildct -c:v libx264 -x264-params " + exact
	const asHLG = " -c copy -bsf:v hevc_metadata=transfer_characteristics=18:colour_primaries=9:matrix_coefficients=9"
	for _, arguments := range []string{
		"/pattern-h264.mp4" + interlace + " -bsf:v h264_metadata=crop_left=6:crop_top=4",
		"/pattern-hevc-10bit.mp4" + asHLG,
	} {
		clip := testmedia.FFmpeg(t, "a.mp4", "-i "+clips+arguments)
		run := func(keys string) [][]byte {
			config := configFilef(t, "device: cuda\nstreams: {s: {source: %q, pipeline: [], %s}}\n%s",
				clip, keys, datasetOf(t, clip, "clip: {frames: 2, stride: 3}, shuffle: true, pipeline: [], "+keys))
			return slices.Concat(exported(t, export(t, config), "s"), exported(t, export(t, config, "--dataset", "d"), "d"))
		}
		want := run("decoder: cpu, " + bothFilters)
		if !slices.EqualFunc(run("decoder: nvdec, "+bothFilters), want, bytes.Equal) {
			t.Errorf("%s: NVDEC's frames differ from those of software", arguments)
		}
		if bytes.Equal(run("decoder: nvdec")[1], want[1]) {
			t.Errorf("%s: it is not filtered", arguments)
		}
	}
}
