package dataset

import (
	"crypto/sha256"
	"fmt"
	"path"
	"reflect"
	"strings"

	"github.com/streamd-io/streamd/stages"
)

const maxValueText = 120

// Summary is what a checkpoint keeps of a dataset, so as to say how another differs. It is small however many videos
// there are, and the same wherever they lie.
type Summary struct {
	Videos        int `json:"videos"`
	SkippedVideos int `json:"skipped_videos"`
	Classes       int `json:"classes"`

	// These are digests.
	ClassNames string `json:"class_names"`
	Names      string `json:"names"`
	Labels     string `json:"labels"`
	Times      string `json:"times"`
	Content    string `json:"content"`
	// Written is Parts.Config without the defaults of place and short, as checkpoints from before those keys have it.
	Written string `json:"written"`

	// Keys has those that shape a batch, as text. Parts.Config decides whether they differ.
	Keys map[string]string `json:"keys"`
}

// summarize leaves the folders out of names. Where they are classes, or decide the order, the other digests have them.
func (d *Dataset) summarize(sums indexSums) Summary {
	names, labels, times, content := sha256.New(), sha256.New(), sha256.New(), sha256.New()
	for i := range d.items {
		it := &d.items[i]
		fmt.Fprintf(names, "%q\n", path.Base(it.Name))
		fmt.Fprintln(labels, it.Label, it.Labels)
		fmt.Fprintf(times, "%d %d\n", it.Start, it.End)
		sum := sums[it.video]
		content.Write(sum[:])
	}
	s := Summary{
		Videos: len(d.items), SkippedVideos: d.Skipped, Classes: len(d.ClassNames), Keys: d.describeKeys(),
		Names: shortSum(names), Labels: shortSum(labels), Times: shortSum(times), Content: shortSum(content),
		Written: d.configDigest(d.Sampling),
	}
	if len(d.ClassNames) > 1 { // a lone class may be named after the folder that moves
		s.ClassNames = digest(d.ClassNames)
	}
	return s
}

type keyTexts map[string]string

func (d *Dataset) describeKeys() keyTexts {
	keys := keyTexts{}
	keys.addFields("", d.effectiveSampling())
	keys.addFields("", d.PictureSettings)
	keys.add("multi_label", d.MultiLabel)
	keys.add("ragged", d.Ragged)
	var names []string
	for _, o := range d.Outputs {
		prefix := ""
		if o.Name != "" {
			prefix = "outputs." + o.Name + "."
			names = append(names, o.Name)
		}
		keys.addFields(prefix, o.OutputKeys)
		keys.addStages(prefix, o.Pipeline)
	}
	if names != nil {
		keys.add("outputs", names)
	}
	return keys
}

func (k keyTexts) add(key string, value any) {
	text := fmt.Sprint(value)
	if len(text) > maxValueText {
		text = fmt.Sprintf("%.*s... (%s)", maxValueText, text, digest(text))
	}
	k[key] = text
}

// addFields leaves out the keys of a struct that are not set.
func (k keyTexts) addFields(prefix string, settings any) {
	fields := reflect.ValueOf(settings)
	for _, field := range reflect.VisibleFields(fields.Type()) {
		key, _, _ := strings.Cut(field.Tag.Get("key"), ",")
		value := fields.FieldByIndex(field.Index)
		if key == "" || value.IsZero() && value.Kind() != reflect.Bool && key != "seed" {
			continue
		}
		if value = reflect.Indirect(value); value.Kind() == reflect.Struct {
			k.addFields(prefix+key+".", value.Interface())
		} else {
			k.add(prefix+key, value.Interface())
		}
	}
}

func (k keyTexts) addStages(prefix string, p *stages.Pipeline) {
	number := 0
	for line := range strings.Lines(p.String()) {
		number++
		k.add(fmt.Sprintf("%spipeline's stage %d", prefix, number), strings.ReplaceAll(strings.TrimSpace(line), `"`, ""))
	}
}
