package stages

import (
	"maps"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/internal/strict"
)

const maxStages = 64

// Pipeline is a checked list of stages.
type Pipeline struct{ items []item }

type item struct {
	stage
	name string
	node strict.Node // where the user asked for it
}

// Presets returns the names of the built-in pipelines.
func Presets() []string { return slices.Sorted(maps.Keys(presets)) }

func names() (all []string) {
	for _, declared := range table {
		all = append(all, declared.name)
	}
	return all
}

func presetText(name string) string { return "[" + strings.Join(presets[name], ", ") + "]" }

// Parse reads a list of stages and presets, or a single one. The zero Node is a list of none.
// Mistakes are recorded in the node's document, and then the result is nil.
// The suggestions are other names that the user may have meant.
func Parse(list strict.Node, suggestions ...string) *Pipeline {
	var items []item
	if list.Exists() {
		var ok bool
		if items, ok = parseList(list, suggestions); !ok {
			return nil
		}
	}
	if len(items) == 0 || items[0].name != colorStage {
		items = slices.Insert(items, 0, item{stage: table[0].create(), name: colorStage, node: list})
	}
	pipeline := &Pipeline{items}
	if _, refusal := pipeline.try(true); refusal != nil {
		refusal.node.Errorf("%s: %v", refusal.name, refusal.cause)
		return nil
	}
	return pipeline
}

func parseList(list strict.Node, suggestions []string) (items []item, ok bool) {
	nodes := list.Items()
	if len(nodes) > maxStages {
		list.Errorf("a pipeline has at most %d stages, this one has %d", maxStages, len(nodes))
		return nil, false
	}
	ok = true
	for _, node := range nodes {
		parsed := parseItem(node, suggestions)
		items, ok = append(items, parsed...), ok && parsed != nil
	}
	return items, ok
}

func parseItem(node strict.Node, suggestions []string) []item {
	name, at, parameters, ok := splitItem(node)
	if !ok {
		return nil
	}
	if _, isPreset := presets[name]; isPreset {
		if !parameters.IsNull() {
			parameters.Errorf("the preset %s takes no parameters; write out its stages to change them: %s", name, presetText(name))
			return nil
		}
		return expand(presetText(name), at)
	}
	i := slices.Index(names(), name)
	if i < 0 {
		at.Errorf("unknown stage or preset %q; %s", at.Name(), strict.Suggest(name, slices.Concat(suggestions, names(), Presets())))
		return nil
	}
	stage := table[i].create()
	if named, isNamed := stage.(*regions); isNamed {
		ok = named.read(parameters)
	} else {
		ok = parameters.Decode(stage)
	}
	if !ok {
		return nil
	}
	return []item{{stage, name, at}}
}

// splitItem takes apart `name` or `name: parameters`.
func splitItem(node strict.Node) (name string, at, parameters strict.Node, ok bool) {
	if node.IsScalar() && !node.IsNull() {
		name, ok = node.Text("a stage")
		return name, node, node.Empty(), ok
	}
	if node.IsMap() {
		for key, value := range node.Entries() {
			if at.Exists() {
				key.Errorf("%q stands beside the stage %s; indent it further if it is a parameter, or start a new list item with -", key.Name(), name)
				return "", at, parameters, false
			}
			name, at, parameters = key.Name(), key, value
		}
	}
	if !at.Exists() {
		node.Errorf("expected a stage, such as `yolo` or `resize: {width: 640, height: 360}`")
	}
	return name, at, parameters, at.Exists()
}

func expand(preset string, at strict.Node) []item {
	list, err := strict.Parse("preset", []byte(preset))
	if err != nil {
		at.Errorf("%v", err)
		return nil
	}
	items, _ := parseList(list, nil)
	for i := range items {
		items[i].node = at
	}
	return items
}
