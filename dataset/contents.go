package dataset

import "encoding/json"

// entryInfo is a video, or a manifest's row, with how many of the numbered samples are its own.
type entryInfo struct {
	Path    string `json:"path"`
	Samples int    `json:"samples"`
	Label   int    `json:"label"`
	Labels  []int  `json:"labels,omitempty"`
}

// listContents returns what a sampler needs to weigh the samples, as JSON.
func (d *Dataset) listContents() []byte {
	entries := make([]entryInfo, len(d.items))
	for i := range d.items {
		it := &d.items[i]
		entries[i] = entryInfo{it.Name, d.samplesOf(it), it.Label, it.Labels}
	}
	text, _ := json.Marshal(map[string]any{"multi_label": d.MultiLabel, "entries": entries}) // it always encodes
	return text
}
