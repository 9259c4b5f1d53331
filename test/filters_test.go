package test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

const bothFilters = "deinterlace: true, tone_map: true"

func interlacedHLG(t *testing.T) string {
	const graph = "testsrc2=s=64x48:r=20:d=1,interlace,setparams=color_trc=arib-std-b67:color_primaries=bt2020"
	return testmedia.FFmpeg(t, "a.mp4", "-f lavfi -i "+graph+testmedia.H264+" -flags +ildct")
}

func TestProbeSuggestsFiltersUntilTheyAreSet(t *testing.T) {
	path := interlacedHLG(t)
	start(t, "probe", path).exits(0, "interlaced; set deinterlace: true", "HDR (HLG); set tone_map: true")
	config := configFilef(t, "streams: {both: {source: %q, %s}, one: {source: %[1]q, tone_map: true}, "+
		"plain: {source: %[3]q, %[2]s}}", path, bothFilters, testmedia.Clip(t, "plain.mp4", 5, 10))
	start(t, "probe", "--config", config, "both").exits(0, "interlaced and made progressive", "tone-mapped")
	start(t, "probe", "--config", config, "plain").exits(0, "not marked as interlaced")
	for stream, want := range map[string]string{"both": "[]", "one": "[deinterlace]", "plain": "[]"} {
		if got := probeJSON(t, 0, "--config", config, stream)["suggested_keys"]; fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, want %s", stream, got, want)
		}
	}
}

func TestADatasetIsFilteredAsAStreamIs(t *testing.T) {
	path := interlacedHLG(t)
	seen := map[string]bool{}
	for _, keys := range []string{"rotate: true", "deinterlace: true", "tone_map: true", bothFilters} {
		keys += ", pipeline: []"
		stream := exported(t, export(t, configFilef(t, "streams: {s: {source: %q, %s}}", path, keys)), "s")
		config := configFile(t, datasetOf(t, path, keys+", shuffle: true"))
		batches := exported(t, export(t, config, "--dataset", "d"), "d")
		if len(stream) != 10 || len(batches) != 10 {
			t.Fatalf("%s: got %d frames and %d batches", keys, len(stream), len(batches))
		}
		for _, body := range batches {
			got := decode(t, body)
			index, pixels := got.Samples[0].Index, got.Tensors["image"].Data
			if !bytes.Equal(pixels, decode(t, stream[index]).Tensors["image"].Data) || seen[string(pixels)] {
				t.Errorf("%s: frame %d is not the stream's, or is the same as with other keys", keys, index)
			}
			seen[string(pixels)] = true
		}
	}
}
