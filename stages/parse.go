package stages

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/internal/plan"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/internal/typo"
)

const maxStages = 64

// Pipeline is a checked list of stages.
type Pipeline struct {
	written []entry
	items   []entry // that make the image, with the stage that is implied
	// Later are the stages after the image.
	Later []Named
	trial *plan.Trial // for its model, if that needs one
}

// entry is a stage in a pipeline.
type entry struct {
	stage
	name string
	node strict.Node // where the user asked for it
}

// String has each image stage with all its parameters, so it is the same however the pipeline was written.
func (p *Pipeline) String() string {
	var text strings.Builder
	for _, item := range p.items {
		parameters, _ := json.Marshal(item.stage) // they are finite numbers and text
		if own, isRegions := item.stage.(*regions); isRegions {
			parameters = fmt.Append(nil, own.list)
		}
		fmt.Fprintf(&text, "%s %s\n", item.name, parameters)
	}
	return text.String()
}

// EndsInImage reports whether its result is the image itself, and not what a model has made of that.
func (p *Pipeline) EndsInImage() bool { return len(p.Later) == 0 }

// Presets returns the names of the built-in pipelines.
func Presets() []string { return slices.Sorted(maps.Keys(presets)) }

// Names returns those of the stages.
func Names() (all []string) {
	for _, declared := range table {
		all = append(all, declared.name)
	}
	return all
}

func presetText(name string) string { return "[" + strings.Join(presets[name], ", ") + "]" }

// Parse reads a list of stages and presets, or a single one. The zero Node is a list of none.
// Mistakes are recorded in the node's document, and then the result is nil.
// The list may use the named pipelines.
func Parse(list strict.Node, named map[string]*Pipeline) *Pipeline {
	pipeline, compiled := parse(list, named)
	if pipeline == nil || !pipeline.checkModel(compiled) {
		return nil
	}
	return pipeline
}

// ParsePart is Parse for a named pipeline, which is only for use in others. They may yet prepare its model's image.
func ParsePart(list strict.Node, named map[string]*Pipeline) *Pipeline {
	pipeline, _ := parse(list, named)
	return pipeline
}

func parse(list strict.Node, named map[string]*Pipeline) (*Pipeline, *compiler) {
	pipeline, ok := &Pipeline{}, true
	if list.Exists() {
		pipeline.written, ok = parseList(list, named)
	}
	if !ok || !checkOrder(pipeline.written) || !checkRepeats(pipeline.written) {
		return nil, nil
	}
	for _, next := range pipeline.written {
		if later, isLater := next.stage.(Later); isLater {
			pipeline.Later = append(pipeline.Later, Named{later, next.name})
		} else {
			pipeline.items = append(pipeline.items, next)
		}
	}
	if len(pipeline.items) == 0 || pipeline.items[0].name != colorStage {
		pipeline.items = slices.Insert(pipeline.items, 0, entry{stage: table[0].create(), name: colorStage, node: list})
	}
	compiled, refusal := pipeline.try(true)
	if refusal == nil {
		refusal = pipeline.checkRandomSize()
	}
	if refusal != nil {
		refusal.node.Errorf("%s: %v", strict.Own(refusal.name), refusal.cause)
		return nil, nil
	}
	const workAStage = 8 // for each row
	if list.Exists() && !list.Spend(workAStage*len(pipeline.items)*len(compiled.rows)) {
		return nil, nil
	}
	return pipeline, compiled
}

func parseList(list strict.Node, named map[string]*Pipeline) (items []entry, ok bool) {
	ok = true
	for _, node := range list.Items() {
		parsed, fine := parseItem(node, named, modelAtEnd(items))
		items = append(items, parsed...)
		ok = ok && fine
		if len(items) > maxStages {
			list.Errorf("a pipeline has at most %d stages", maxStages)
			return nil, false
		}
	}
	return items, ok
}

func parseItem(node strict.Node, named map[string]*Pipeline, before *onnx) ([]entry, bool) {
	name, at, parameters, ok := splitItem(node)
	if !ok {
		return nil, false
	}
	if pipeline, isNamed := named[name]; isNamed && node.IsScalar() {
		if pipeline == nil { // its mistakes are recorded
			return nil, false
		}
		return pipeline.written, true
	}
	if _, isPreset := presets[name]; isPreset {
		if !parameters.IsNull() {
			const hint strict.Own = "write out its stages to change them"
			parameters.Errorf("the preset %s takes no parameters; %s: %s", strict.Own(name), hint, strict.Own(presetText(name)))
			return nil, false
		}
		return expand(presetText(name), at), true
	}
	i := slices.Index(Names(), name)
	if i < 0 {
		builtIn := strict.Own(typo.Suggest(name, slices.Concat(Names(), Presets())))
		at.Errorf("unknown stage or preset; %s", strict.Nearest(name, slices.Sorted(maps.Keys(named)), builtIn))
		return nil, false
	}
	stage := table[i].create()
	if own, isRegions := stage.(*regions); isRegions {
		ok = own.read(parameters)
	} else {
		ok = parameters.Decode(stage)
	}
	if outer, has := stage.(nesting); has && ok {
		ok = outer.readInner(parameters, named)
	}
	if next, has := stage.(follower); has && before != nil {
		ok = ok && before.introduce(next)
	}
	if checked, has := stage.(interface{ check(strict.Node) bool }); has && ok {
		ok = checked.check(parameters)
	}
	return []entry{{stage, name, at}}, ok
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
				key.Errorf("this key stands beside a stage; indent it further if it is a parameter, " +
					"or start a new list item with -")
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

func expand(preset string, at strict.Node) []entry {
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
