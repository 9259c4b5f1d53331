package dataset

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/streamd-io/streamd/tensor"
	"github.com/streamd-io/streamd/test/testmedia"
)

// mixer draws datasets' keys.
type mixer struct{ *rand.Rand }

func (m mixer) oneOf(choices ...string) string { return choices[m.IntN(len(choices))] }

func (m mixer) pipeline(isRagged bool) string {
	crops := []string{
		"random_crop: {width: 20, height: 18}", "three_crop: {width: 22, height: 22}",
		"letterbox: {width: 40, height: 33}",
		"random_crop: {width: 37, height: 33, padding: [5], pad_if_needed: true, fill: 9}",
		"random_resized_crop: {width: 33, height: 9}", "center_crop: {width: 23, height: 21}",
	}
	if isRagged {
		crops = append(crops, "", "", "tile: {columns: 2, rows: 1}, resize: {width: 5, height: 7}")
	}
	all := []string{
		m.oneOf("", "yuv_to_rgb: {like: ffmpeg}", "yuv_to_rgb: {like: ffmpeg, order: bgr}"),
		m.oneOf("", "resize: {short_side: 30}", "resize: {short_side: 24, antialias: true}"),
		m.oneOf("", "", "random_short_side: {range: [24, 44]}"),
		m.oneOf(crops...),
		m.oneOf("", "random_flip", "random_grayscale: 0.5", "random_erasing: {value: [7]}", "convert_color: gray"),
		m.oneOf("", "layout: ntchw", toFloats, toFloats+", random_erasing: {value: [random]}", "to_dtype: float16"),
	}
	return "[" + strings.Join(slices.DeleteFunc(all, func(stage string) bool { return stage == "" }), ", ") + "]"
}

func (m mixer) keys() string {
	isRagged := m.IntN(2) == 0
	sampling := m.oneOf(
		"clip: {frames: 4, stride: 2}, per_video: 3",
		"clip: {frames: 4, stride: 3, short: loop}, per_video: 5, place: even",
		"clip: {frames: 3, spread: segments}, per_video: 2", "clip: {frames: 6, spread: even_rounded}",
		"clip: {frames: 4, step: 13, short: repeat_last}", "clip: {frames: 3}, fps: 40, per_video: 4, place: random",
	)
	pipelines := "pipeline: " + m.pipeline(isRagged)
	if m.IntN(2) == 0 {
		const outputs = ", outputs: {z: {}, b: {frames: 2, pipeline: %s}, c: {every: 2, pipeline: %s}}"
		pipelines += fmt.Sprintf(outputs, m.pipeline(isRagged), m.pipeline(isRagged))
	}
	return fmt.Sprintf("on_error: skip, ragged: %t, shuffle: %t, %s, %s", isRagged, m.IntN(2) == 0, sampling, pipelines)
}

// readTogether returns a rank's epoch, which several readers take in turns while another asks once and leaves.
func readTogether(t *testing.T, l *Loader, o Order, readers int) []*tensor.Message {
	messages, errs := make([]*tensor.Message, l.Batches(o)), make([]error, l.Batches(o))
	var running sync.WaitGroup
	running.Go(func() { _, _ = get(t, l, Request{Order: o, Every: readers + 1}) })
	for first := range readers {
		running.Go(func() {
			r := Request{Order: o, Every: readers}
			for r.Batch = first; r.Batch < len(messages); r.Batch += readers {
				body, err := get(t, l, r)
				if err == nil {
					messages[r.Batch], err = tensor.Decode(body)
				}
				errs[r.Batch] = err
			}
		})
	}
	running.Wait()
	must(t, cmp.Or(errs...))
	return messages
}

// views has an epoch's rows by their output and all that is said of them.
type views map[string][]byte

// views reads an epoch in a way that it draws. No row outside the padding may come twice.
func (m mixer) views(t *testing.T, f folder, keys string) (all views, isExact bool) {
	keys += fmt.Sprintf(", workers: %d, prefetch_mib: %s", 1+m.IntN(4), m.oneOf("1", "1024"))
	d, err := f.try(keys)
	must(t, err)
	l := d.NewLoader(nil)
	defer l.Close()
	all = views{}
	o := Order{Epoch: 2, WorldSize: 1 + m.IntN(4), BatchSize: 1 + m.IntN(9)}
	for ; o.Rank < o.WorldSize; o.Rank++ {
		messages := readTogether(t, l, o, 1+m.IntN(3))
		for _, output := range l.Outputs {
			for _, r := range rowsOfOutput(messages, output.tensorName()) {
				said, _ := json.Marshal(r.Sample)
				name := output.Name + string(said)
				if all[name] != nil && !r.Padding {
					t.Errorf("%s: %+v gives twice %s", keys, o, name)
				}
				if !r.Padding || r.Skipped != "" {
					all[name] = r.data
				}
			}
		}
	}
	if len(all) < l.Samples()*len(l.Outputs)/2 { // stand-ins for one cause may be alike
		t.Errorf("%s: %d samples give only %d rows", keys, l.Samples(), len(all))
	}
	return all, l.frameCache.roundingPrint() == ""
}

func (v views) differsFrom(want views, isEqual func(a, b []byte) bool) string {
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(v)), slices.Sorted(maps.Keys(want))) {
		if !isEqual(v[name], want[name]) {
			return fmt.Sprintf("%s has %d bytes, and they differ from the %d", name, len(v[name]), len(want[name]))
		}
	}
	return ""
}

func TestNoRowDependsOnHowItIsMade(t *testing.T) {
	t.Parallel()
	bad := pattern(t, "bad.mp4", 40, "-c:v libx264")
	testmedia.SpoilSlice(t, bad, 26)
	f := newFolder(t).add(pattern(t, "a.mp4", 40, ""), "v/a.mp4", "v/e.mp4").add(bad, "v/bad.mp4")
	f.add(pattern(t, "a.mkv", 5, "-vf scale=35:47 -c:v ffv1"), "v/short.mkv")
	sameLength := func(a, b []byte) bool { return len(a) == len(b) }
	for seed := range 8 {
		m := mixer{rand.New(rand.NewPCG(18, uint64(seed)))}
		keys := m.keys()
		cached := keys + fmt.Sprintf(", frame_cache: {folder: frames%d}", seed)
		plain, _ := m.views(t, f, keys)
		again, _ := m.views(t, f, keys)
		unfused, _ := m.views(t, f, keys+", fuse: false")
		cold, isExact := m.views(t, f, cached)
		warm, _ := m.views(t, f, cached)
		asPromised := bytes.Equal
		if !isExact {
			asPromised = sameLength
		}
		differences := map[string]string{
			"again":   again.differsFrom(plain, bytes.Equal),
			"unfused": unfused.differsFrom(plain, sameLength),
			"cold":    cold.differsFrom(plain, asPromised),
			"warm":    warm.differsFrom(cold, bytes.Equal),
		}
		for way, difference := range differences {
			if difference != "" {
				t.Errorf("%s: %s: %s", keys, way, difference)
			}
		}
	}
}
