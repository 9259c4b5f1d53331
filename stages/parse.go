package stages

import (
	"errors"
	"maps"
	"slices"

	"github.com/streamd-io/streamd/internal/strict"
)

const maxStages = 64

// Pipeline is a checked list of stages.
type Pipeline struct{ steps []step }

type step struct {
	stage
	name string
	node strict.Node // where the user asked for it
}

// Presets returns the names of the built-in pipelines.
func Presets() []string { return slices.Sorted(maps.Keys(presets)) }

// Parse reads a list of stages and presets, or a single one. The zero Node is a list of none.
// Mistakes are recorded in the node's document, and then the result is nil.
// The suggestions are other names that the user may have meant.
func Parse(list strict.Node, suggestions ...string) *Pipeline {
	var steps []step
	if list.Exists() {
		var ok bool
		if steps, ok = parseList(list, suggestions); !ok {
			return nil
		}
	}
	if len(steps) == 0 || steps[0].name != colorStage {
		steps = slices.Insert(steps, 0, step{stage: table[colorStage](), name: colorStage, node: list})
	}
	pipeline := &Pipeline{steps}
	var refusal *stageError
	if _, err := pipeline.Bind(smallestFrame, true); errors.As(err, &refusal) {
		refusal.step.node.Errorf("%v", err)
		return nil
	}
	return pipeline
}

func parseList(list strict.Node, suggestions []string) (steps []step, ok bool) {
	items := list.Items()
	if len(items) > maxStages {
		list.Errorf("a pipeline has at most %d stages, this one has %d", maxStages, len(items))
		return nil, false
	}
	ok = true
	for _, item := range items {
		parsed := parseItem(item, suggestions)
		steps, ok = append(steps, parsed...), ok && parsed != nil
	}
	return steps, ok
}

func parseItem(item strict.Node, suggestions []string) []step {
	name, at, parameters, ok := splitItem(item)
	if !ok {
		return nil
	}
	if text, isPreset := presets[name]; isPreset {
		if !parameters.IsNull() {
			parameters.Errorf("the preset %s takes no parameters; write out its stages to change them: %s", name, text)
			return nil
		}
		return expand(text, at)
	}
	create, known := table[name]
	if !known {
		names := slices.Concat(suggestions, slices.Sorted(maps.Keys(table)), Presets())
		at.Errorf("unknown stage or preset %q; %s", at.Name(), strict.Suggest(name, names))
		return nil
	}
	stage := create()
	if !parameters.Decode(stage) {
		return nil
	}
	return []step{{stage, name, at}}
}

// splitItem takes apart `name` or `name: parameters`.
func splitItem(item strict.Node) (name string, at, parameters strict.Node, ok bool) {
	if item.IsScalar() && !item.IsNull() {
		name, ok = item.Text("a stage")
		return name, item, item.Empty(), ok
	}
	if item.IsMap() {
		for key, value := range item.Entries() {
			if at.Exists() {
				key.Errorf("%q stands beside the stage %s; indent it further if it is a parameter, or start a new list item with -", key.Name(), name)
				return "", at, parameters, false
			}
			name, at, parameters = key.Name(), key, value
		}
	}
	if !at.Exists() {
		item.Errorf("expected a stage, such as `yolo` or `resize: {width: 640, height: 360}`")
	}
	return name, at, parameters, at.Exists()
}

func expand(preset string, at strict.Node) []step {
	list, err := strict.Parse("preset", []byte(preset))
	if err != nil {
		at.Errorf("%v", err)
		return nil
	}
	steps, _ := parseList(list, nil)
	for i := range steps {
		steps[i].node = at
	}
	return steps
}
