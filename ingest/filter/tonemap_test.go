package filter_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/ingest"
	"github.com/streamd-io/streamd/ingest/av"
	"github.com/streamd-io/streamd/ingest/failure"
	"github.com/streamd-io/streamd/test/testmedia"
	. "github.com/streamd-io/streamd/test/testsource" //nolint:revive // the words that all these tests speak
)

const hlg, pq = "arib-std-b67", "smpte2084"

func toneMapping(source string) Options {
	return Options{Source: source, Picture: av.PictureOptions{ToneMap: true}}
}

// signals are the inverse EOTFs of ITU-R BT.2100, from cd/m².
var signals = map[string]func(light, luminance float64) float64{
	pq: func(light, _ float64) float64 {
		y := math.Pow(light/10000, 0.1593017578125)
		return math.Pow((0.8359375+18.8515625*y)/(1+18.6875*y), 78.84375)
	},
	hlg: func(light, luminance float64) float64 {
		scene := light / 1000 * math.Pow(max(luminance, 1e-9)/1000, -0.2/1.2)
		if scene <= 1.0/12 {
			return math.Sqrt(3 * scene)
		}
		return 0.17883277*math.Log(12*scene-0.28466892) + 0.55991073
	},
}

// asHDR places a colour of standard range in HDR as ITU-R BT.2408 does, with 255 at 203 cd/m², and returns its YCbCr.
func asHDR(transfer string, sdr [3]float64) [3]float64 {
	toBT2020 := [3][3]float64{{0.6274, 0.3293, 0.0433}, {0.0691, 0.9195, 0.0114}, {0.0164, 0.0880, 0.8956}}
	luma := func(c [3]float64) float64 { return 0.2627*c[0] + 0.6780*c[1] + 0.0593*c[2] }
	var light, signal [3]float64
	for i, row := range toBT2020 {
		for j, share := range row {
			light[i] += share * 203 * math.Pow(sdr[j]/255, 2.4)
		}
	}
	for i := range signal {
		signal[i] = signals[transfer](light[i], luma(light))
	}
	y := luma(signal)
	return [3]float64{64 + 876*y, 512 + 896*(signal[2]-y)/1.8814, 512 + 896*(signal[0]-y)/1.4746}
}

func tagged(transfer, primaries string) string {
	return " -vf setparams=range=tv:colorspace=bt2020nc:color_primaries=" + primaries + ":color_trc=" + transfer
}

// chart writes a row of pixels.
func chart(t *testing.T, transfer string, colours [][3]float64) string {
	var planes []byte
	for plane := range 3 {
		for _, colour := range colours {
			planes = binary.LittleEndian.AppendUint16(planes, uint16(math.Round(asHDR(transfer, colour)[plane])))
		}
	}
	raw := filepath.Join(t.TempDir(), "chart.yuv")
	Must(t, os.WriteFile(raw, planes, 0o600))
	input := fmt.Sprintf("-f rawvideo -pix_fmt yuv444p10le -s %dx1 -i %s", len(colours), raw)
	return testmedia.FFmpeg(t, "chart.mkv", input+tagged(transfer, "bt2020")+" -c:v ffv1")
}

func TestColoursComeBackFromHDR(t *testing.T) {
	t.Parallel()
	type rgb = [3]float64
	grey := func(value float64) rgb { return rgb{value, value, value} }
	ofLight := func(light float64) rgb { return grey(255 * math.Pow(light/203, 1/2.4)) }
	cases := []struct {
		name     string
		in, want rgb
		within   float64
	}{
		{"black", grey(0), grey(0), 0},
		{"shadow", grey(20), grey(20), 1},
		{"grey card", ofLight(26), grey(108), 1},
		{"light grey", grey(200), grey(200), 1},
		{"reference white", grey(255), grey(232), 1},
		{"highlight", ofLight(400), grey(245), 1},
		{"peak", ofLight(1000), grey(251), 1},
		{"light skin", rgb{200, 150, 128}, rgb{200, 150, 128}, 2},
		{"dark skin", rgb{115, 82, 68}, rgb{115, 82, 68}, 2},
		{"sky", rgb{98, 122, 157}, rgb{98, 122, 157}, 2},
		{"red", rgb{175, 54, 60}, rgb{175, 54, 60}, 3},
		{"green", rgb{70, 148, 73}, rgb{70, 148, 73}, 3},
		{"blue", rgb{56, 61, 150}, rgb{56, 61, 150}, 3},
		// At the edge of the gamut the table is too coarse for more: half a percent of the light is 28 levels.
		{"pure red", rgb{191, 0, 0}, rgb{191, 0, 0}, 28},
		{"pure green", rgb{0, 191, 0}, rgb{0, 191, 0}, 28},
		{"pure blue", rgb{0, 0, 191}, rgb{0, 0, 191}, 28},
	}
	var colours []rgb
	for _, c := range cases {
		colours = append(colours, c.in)
	}
	for transfer := range signals {
		pixels := ReadAll(t, toneMapping(chart(t, transfer, colours)))[0].RGB
		for i, c := range cases {
			got := pixels[3*i:][:3]
			for channel, want := range c.want {
				if math.Abs(float64(got[channel])-want) > c.within {
					t.Errorf("%s: %s is %v, want %v", transfer, c.name, got, c.want)
				}
			}
		}
	}
}

func TestToneMappingOwesNothingToOtherFrames(t *testing.T) {
	t.Parallel()
	const tenBits = " -t 0.4 -pix_fmt yuv420p10le" + x264
	var parts []string
	var want []Seen
	for _, tags := range []string{
		tagged(hlg, "bt2020"), tagged(pq, "bt2020"), tagged(pq, "smpte432"), tagged("bt709", "bt709"),
		tagged(hlg, "bt2020") + ",scale=96:64,setfield=tff -flags +ildct",
	} {
		path := testmedia.FFmpeg(t, "a.h264", moving+tags+tenBits)
		parts = append(parts, path)
		options := toneMapping(path)
		options.Picture.Deinterlace = true
		want = append(want, ReadAll(t, options)...)
	}
	options := toneMapping(joined(t, parts...))
	options.Picture.Deinterlace = true
	got := ReadAll(t, options)
	if fmt.Sprint(sums(got)) != fmt.Sprint(sums(want)) {
		t.Errorf("the parts give other frames when they are joined")
	}
	checkRecording(t, options, got)
}

func TestToneMappingKeepsOrientationAndAspect(t *testing.T) {
	t.Parallel()
	stored := testmedia.FFmpeg(t, "a.mp4", moving+tagged(hlg, "bt2020")+",setsar=2 -t 0.1"+x264)
	path := testmedia.FFmpeg(t, "b.mp4", "-display_rotation 90 -i "+stored+" -c copy")
	got, want := ReadAll(t, toneMapping(path))[0].Format, ReadAll(t, Options{Source: path})[0].Format
	if got.Orientation != want.Orientation || got.PixelAspect != 2 || got.Matrix == want.Matrix {
		t.Errorf("%+v has become %+v", want, got)
	}
}

// withDolbyVision puts a record of Dolby's in place of an MP4's box of bit rates.
func withDolbyVision(t *testing.T, profile, compatibility byte) string {
	path := testmedia.FFmpeg(t, "a.mp4", moving+tagged(hlg, "bt2020")+" -t 0.1"+x264)
	data, err := os.ReadFile(path)
	Must(t, err)
	copy(data[bytes.LastIndex(data, []byte("btrt")):], append([]byte("dvcC"), 1, 0, profile<<1, 5, compatibility<<4))
	Must(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestWhatCannotBeToneMappedIsRefused(t *testing.T) {
	t.Parallel()
	ReadAll(t, toneMapping(withDolbyVision(t, 8, 4)))
	for words, path := range map[string]string{
		"profile 5":      withDolbyVision(t, 5, 0),
		"primaries film": testmedia.FFmpeg(t, "a.mp4", moving+tagged(pq, "film")+" -t 0.1"+x264),
	} {
		ReadAll(t, Options{Source: path})
		source, err := ingest.New(toneMapping(path))
		Must(t, err)
		index, err := source.Index(t.Context())
		if err == nil {
			r, _ := source.Open(index)
			err = r.Read(t.Context(), []int{0}, nil)
			r.Close()
		}
		_, streamErr := Read(t, toneMapping(path), -1)
		for _, err := range []error{err, streamErr} {
			if ingest.Reason(err) != failure.Unsupported || !strings.Contains(err.Error(), words) {
				t.Errorf("got %v, want %q", err, words)
			}
		}
	}
}
