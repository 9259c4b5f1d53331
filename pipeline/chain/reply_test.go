package chain

import (
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/tensor"
)

func TestTextIsPartedAmongRows(t *testing.T) {
	for text, want := range map[string][]string{
		`["a \"cat\"", {"n": 1}, null, 7]`: {`a "cat"`, `{"n": 1}`, "null", "7"},
		`["cat"]`:                          {"cat"},
		"a cat":                            {"a cat"},
		"[1, 2]":                           {"[1, 2]"},
		"":                                 {""},
	} {
		if got, err := splitText(text, len(want)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s became %q (%v)", text, got, err)
		}
	}
	for _, text := range []string{"a cat", `["a"]`, `{"a": 1, "b": 2}`, "null", ""} {
		if _, err := splitText(text, 2); err == nil || !strings.Contains(err.Error(), "a JSON list") {
			t.Errorf("%s for two rows: %v", text, err)
		}
	}
}

func TestAFrameWithTilesGetsAListOfItsEntries(t *testing.T) {
	tiled, whole := &item{}, &item{}
	tiled.Samples, whole.Samples = make([]tensor.Sample, 2), make([]tensor.Sample, 1)
	err := splitTextAmong([]*item{tiled, whole}, `["a", "b", "c", "padding"]`, 4)
	if err != nil || tiled.Text != `["a","b"]` || whole.Text != "c" {
		t.Errorf("got %q and %q (%v)", tiled.Text, whole.Text, err)
	}
}

func FuzzSplitText(f *testing.F) {
	f.Add(`["a", {"b": [1]}]`, uint8(1))
	f.Fuzz(func(t *testing.T, text string, more uint8) {
		if each, err := splitText(text, 1+int(more)); err == nil && len(each) != 1+int(more) {
			t.Errorf("%d entries for %d rows", len(each), 1+int(more))
		}
	})
}
