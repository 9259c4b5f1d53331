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
	tracks     map[int64]string
	moreTracks bool
	latest     []string // of the last message: its classes, or boxes with crops and no tracks
	text       string
	events     []string
	moreEvents int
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
	stages := slices.Sorted(maps.Keys(m.Crops))
	for _, detection := range found {
		if detection.ID != 0 {
			f.addTrack(detection, stages)
		} else if len(stages) > 0 {
			f.latest = append(f.latest, preview.Label(detection, stages))
		}
	}
	listed := min(len(m.Zones), maxListed-len(f.events))
	for _, event := range m.Zones[:listed] {
		f.events = append(f.events, describeEvent(event))
	}
	f.moreEvents += len(m.Zones) - listed
}

func (f *findings) addTrack(detection client.Detection, stages []string) {
	if f.tracks == nil {
		f.tracks = map[int64]string{}
	}
	_, isKnown := f.tracks[detection.ID]
	hasCrop := slices.ContainsFunc(stages, func(stage string) bool { return detection.Crop(stage) != nil })
	switch {
	case !isKnown && len(f.tracks) == maxListed:
		f.moreTracks = true
	case !isKnown || hasCrop:
		f.tracks[detection.ID] = preview.Label(detection, stages)
	}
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
		objects = append(objects, f.tracks[id])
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
