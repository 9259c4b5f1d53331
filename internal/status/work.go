package status

import (
	"cmp"
	"slices"
)

// Work is what daemons do beside their streams.
type Work struct {
	Models   []Model   `json:"models,omitempty"`   // by name
	Datasets []Dataset `json:"datasets,omitempty"` // by name, once for each node that serves it
}

// Finding is a problem of a node, a model or a dataset. Its zero value is none.
type Finding struct {
	Problem   string     `json:"problem,omitempty"`
	Diagnosis *Diagnosis `json:"diagnosis,omitempty"`
}

// Add takes another node's work. A model that several nodes use stays one.
func (w *Work) Add(other Work) {
	for _, model := range other.Models {
		i := slices.IndexFunc(w.Models, func(known Model) bool { return known.Name == model.Name })
		if i < 0 {
			w.Models = append(w.Models, model)
		} else {
			w.Models[i].add(model)
		}
	}
	w.Datasets = append(w.Datasets, other.Datasets...)
	slices.SortFunc(w.Models, func(a, b Model) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(w.Datasets, func(a, b Dataset) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Node, b.Node))
	})
}

// Withhold leaves only states, counts and causes: no list of videos, and no trainer's host or process.
func (w *Work) Withhold() {
	for i := range w.Datasets {
		dataset := &w.Datasets[i]
		dataset.Skipped = nil
		for j := range dataset.Trainers {
			dataset.Trainers[j].Host, dataset.Trainers[j].PID = "", 0
		}
	}
}
