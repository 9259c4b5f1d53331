package ingest_test

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/test/testmedia"
)

// cameraPace is ten times the footage's speed.
const cameraPace = 10 * time.Millisecond

// trial is one camera, for both viewers.
type trial struct {
	name    string
	footage testmedia.Footage
	refuses string
	quirks  []testmedia.Quirk

	webQuirks []testmedia.WebQuirk // if it has any, it sends MJPEG over HTTP
}

var (
	tunings = []string{"", "slices=3", "bframes=2:b-adapt=0"}
	quirks  = slices.Concat(testmedia.PacketQuirks, testmedia.SessionQuirks, testmedia.FieldQuirks)
)

// admits says whether the quirk would show in this trial, and goes with those that it has.
func (tr trial) admits(quirk testmedia.Quirk) bool {
	excludes := func(other testmedia.Quirk) bool { return quirk.Group != "" && other.Group == quirk.Group }
	isRefused := quirk.Transport != "" && quirk.Transport == tr.refuses
	reordersTCP := quirk.Transport == "UDP" && quirk.Numbered != nil && tr.refuses != "TCP"
	return quirk.Suits(tr.footage.Codec) && !isRefused && !reordersTCP &&
		!slices.ContainsFunc(tr.quirks, excludes)
}

// shuffled orders a seed's quirks by a hash of their names, so that a new one changes the cameras of few seeds.
func shuffled[Q any](seed int, list []Q, name func(Q) string) []Q {
	isLeftOut := func(quirk Q) bool { return seed%5 != 0 && slices.Contains(beyondFFmpeg, name(quirk)) }
	list = slices.DeleteFunc(slices.Clone(list), isLeftOut)
	rank := func(quirk Q) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, seed, name(quirk)))) }
	return slices.SortedFunc(slices.Values(list), func(a, b Q) int { return cmp.Compare(rank(a), rank(b)) })
}

// trialOf draws a camera.
func trialOf(seed int) trial {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	tr := trial{name: fmt.Sprint("seed ", seed), refuses: []string{"UDP", "TCP", ""}[random.IntN(3)]}
	if random.IntN(6) == 0 {
		tr.footage.Codec = "mjpeg"
		drawn := shuffled(seed, testmedia.WebQuirks, func(q testmedia.WebQuirk) string { return q.Name })
		tr.webQuirks = drawn[:2+random.IntN(3)]
		return tr
	}
	tr.footage.Codec = []string{"h264", "h264", "hevc", "mjpeg"}[random.IntN(4)]
	if tr.footage.Codec != "mjpeg" {
		tr.footage.Tuning = tunings[random.IntN(len(tunings))]
	}
	count := 2 + random.IntN(7)
	for _, quirk := range shuffled(seed, quirks, func(q testmedia.Quirk) string { return q.Name }) {
		if len(tr.quirks) < count && tr.admits(quirk) {
			tr.quirks = append(tr.quirks, quirk)
		}
	}
	// In the order of the lists, a quirk that rewrites packets does not meet those that another has added.
	place := func(quirk testmedia.Quirk) int {
		return slices.IndexFunc(quirks, func(other testmedia.Quirk) bool { return other.Name == quirk.Name })
	}
	slices.SortFunc(tr.quirks, func(a, b testmedia.Quirk) int { return place(a) - place(b) })
	if random.IntN(6) == 0 { // so that our way of using FFmpeg's client meets the quirks too
		tr.quirks = append(tr.quirks, testmedia.HangsUpOnUs)
	}
	return tr
}

func (tr trial) needsFFmpeg() bool {
	hangsUp := func(quirk testmedia.Quirk) bool { return quirk.Name == testmedia.HangsUpOnUs.Name }
	return slices.ContainsFunc(tr.quirks, hangsUp)
}

// excuse takes out of ffmpeg's score the frames around a lost packet that it shows on trust, as streamd must not.
// Only a marker shows that the frame before is whole, and other quirks can hide that. FFmpeg's client also hides
// whether any later frame refers to the lost one.
func (tr trial) excuse(want *score) {
	loses := func(quirk testmedia.Quirk) bool {
		return quirk.Group == "loss" || strings.HasPrefix(quirk.Name, "a lost ")
	}
	needsFFmpeg := tr.needsFFmpeg()
	if !needsFFmpeg && (len(tr.quirks) < 2 || !slices.ContainsFunc(tr.quirks, loses)) {
		return
	}
	whole := want.whole
	for n := 1; n < countedFrames; n++ {
		if whole[n] {
			continue
		}
		want.whole[n-1] = false
		if needsFFmpeg && tr.footage.Codec != "mjpeg" {
			clear(want.whole[n : n-n%10+10])
		}
	}
}

func (tr trial) String() string {
	var names []string
	for _, quirk := range tr.webQuirks {
		names = append(names, quirk.Name)
	}
	if names != nil {
		return fmt.Sprintf("MJPEG over HTTP, with %q", names)
	}
	for _, quirk := range tr.quirks {
		names = append(names, quirk.Name)
	}
	refuses := cmp.Or(tr.refuses, "nothing")
	return fmt.Sprintf("%s %s, refusing %s, with %q", tr.footage.Codec, tr.footage.Tuning, refuses, names)
}

// film is footage, and the number of each frame by its checksum in the ffmpeg program.
type film struct {
	*testmedia.Footage
	clean map[uint32]int
}

func filmOf(t *testing.T, footage testmedia.Footage) film {
	footage.Size, footage.RepeatsFrom = "192x144", countedFrames
	f := film{footage.Film(t), map[uint32]int{}}
	ffmpegChecksums(t.Context(), t, f.Path, func(sum uint32) bool {
		f.clean[sum] = len(f.clean)
		return true
	})
	if len(f.clean) != testmedia.CameraFrames {
		t.Fatalf("the footage has %d different frames", len(f.clean))
	}
	return f
}

func (tr trial) start(t *testing.T, f film) subject {
	if tr.webQuirks != nil {
		// ffmpeg takes a URL that ends in .jpg for one picture.
		plainPath := testmedia.WebQuirk{Apply: func(d *testmedia.Dialect) { d.Path = "/video" }}
		dialect := testmedia.NewDialect(append([]testmedia.WebQuirk{plainPath}, tr.webQuirks...)...)
		camera := &testmedia.OddWebCamera{Footage: f.Footage, Dialect: dialect, Pace: cameraPace}
		return subject{url: camera.Start(t).URL, link: camera.Link, clean: f.clean}
	}
	camera := &testmedia.OddCamera{Footage: f.Footage, Quirks: tr.quirks, Refuses: tr.refuses, Pace: cameraPace}
	if f.Codec == "mjpeg" {
		camera.PacketBytes = 1400 // or its many packets would fill the sockets' buffers
	}
	camera.Start(t)
	return subject{camera.URL, camera.Username, camera.Password, camera.Link, f.clean}
}
