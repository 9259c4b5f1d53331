package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/streamd-io/streamd/client"
)

// Label is like "#7 person 0.91 kind=staff": a detection's track, its class, and its CropLabels.
func Label(detection client.Detection, crops map[string]string) string {
	text := ClassLabel(client.Class{Class: detection.Class, Score: detection.Score, Name: detection.Name})
	if detection.ID != 0 {
		text = fmt.Sprintf("#%d %s", detection.ID, text)
	}
	for _, stage := range slices.Sorted(maps.Keys(crops)) {
		text += fmt.Sprintf(" %.40s=%s", stage, crops[stage])
	}
	return text
}

// CropLabels returns the best class, or the text, that each each_box stage has found for a detection.
func CropLabels(m *client.Message, detection client.Detection) map[string]string {
	labels := map[string]string{}
	for stage := range m.Crops {
		switch crop := detection.Crop(stage); {
		case crop == nil:
		case len(crop.Classes) > 0:
			labels[stage] = nameOf(crop.Classes[0])
		case crop.Text != "":
			labels[stage] = fmt.Sprintf("%.40q", crop.Text)
		}
	}
	return labels
}

// ClassLabel is like "person 0.91".
func ClassLabel(class client.Class) string { return fmt.Sprintf("%s %.2f", nameOf(class), class.Score) }

// withDrawableNames takes out the names that no font can show, so that those classes are drawn as their numbers.
func withDrawableNames(snapshot *client.Message) *client.Message {
	drawable := func(names []string) (kept []string) {
		for _, name := range names {
			if !canDraw(name) {
				name = ""
			}
			kept = append(kept, name)
		}
		return kept
	}
	m := &client.Message{Message: snapshot.Message}
	m.Names, m.Crops = drawable(m.Names), maps.Clone(m.Crops)
	for stage, notes := range m.Crops {
		notes.Names = slices.Clone(notes.Names)
		for i := range notes.Names {
			notes.Names[i] = drawable(notes.Names[i])
		}
		m.Crops[stage] = notes
	}
	return m
}

func nameOf(class client.Class) string {
	return fmt.Sprintf("%.40s", cmp.Or(class.Name, strconv.Itoa(class.Class)))
}
