package tap

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/daemon/preview"
	"github.com/streamd-io/streamd/tensor"
)

// maxListed is how many objects, and how many events, a report lists for one subject.
const maxListed = 12

// findings is what a subject's results have said since the last report. It takes in every message, since a zone
// event, or the crop of a new track, is in only one.
type findings struct {
	tracks     map[int64]*track
	moreTracks bool
	latest     []string // of the last message: its classes, or boxes with crops and no tracks
	text       string
	events     []string
	moreEvents int
}

type track struct {
	label string
	crops map[string]string // the last that each stage has said
}

func (f *findings) add(m *client.Message) {
	f.latest = nil
	if m.Text != "" {
		f.text = fmt.Sprintf("%.200q", m.Text)
	}
	classes, _ := m.Classes() // there may be none
	for _, row := range classes {
		f.latest = append(f.latest, preview.ClassLabel(row[0]))
	}
	found, _ := m.Detections()
	for _, detection := range found {
		if crops := preview.CropLabels(m, detection); detection.ID != 0 {
			f.addTrack(detection, crops)
		} else if len(crops) > 0 {
			f.latest = append(f.latest, preview.Label(detection, crops))
		}
	}
	listed := min(len(m.Zones), maxListed-len(f.events))
	for _, event := range m.Zones[:listed] {
		f.events = append(f.events, describeEvent(event))
	}
	f.moreEvents += len(m.Zones) - listed
}

func (f *findings) addTrack(detection client.Detection, crops map[string]string) {
	if f.tracks == nil {
		f.tracks = map[int64]*track{}
	}
	t := f.tracks[detection.ID]
	switch {
	case t == nil && len(f.tracks) == maxListed:
		f.moreTracks = true
		return
	case t == nil:
		t = &track{crops: crops}
		f.tracks[detection.ID] = t
	}
	maps.Copy(t.crops, crops)
	t.label = preview.Label(detection, t.crops)
}

func describeEvent(e tensor.ZoneEvent) string {
	text := fmt.Sprintf("#%d %.20s %.60s", e.ID, e.Event, e.Zone)
	if e.Direction != "" {
		text += fmt.Sprintf(" to the %.20s", e.Direction)
	}
	if e.Seconds != nil {
		text += fmt.Sprintf(" after %.1f s", *e.Seconds)
	}
	return text
}

// lines hold a publisher's text as it came.
func (f *findings) lines() (lines []string) {
	objects := slices.Clone(f.latest[:min(len(f.latest), maxListed)])
	for _, id := range slices.Sorted(maps.Keys(f.tracks)) {
		objects = append(objects, f.tracks[id].label)
	}
	if f.moreTracks || len(f.latest) > maxListed {
		objects = append(objects, "and more")
	}
	if len(objects) > 0 {
		lines = append(lines, strings.Join(objects, ", "))
	}
	if f.text != "" {
		lines = append(lines, f.text)
	}
	lines = append(lines, f.events...)
	if f.moreEvents > 0 {
		lines = append(lines, fmt.Sprintf("and %d more events", f.moreEvents))
	}
	return lines
}
