package config

import (
	"encoding/json"
	"maps"

	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/stages"
	"github.com/streamd-io/streamd/stages/motion"
)

// Schema returns the config's JSON Schema, for editors. It cannot say everything that Load checks.
func Schema() ([]byte, error) {
	type object = map[string]any
	ref := func(name string) object { return object{"$ref": "#/$defs/" + name} }
	anyOf := func(schemas ...any) object { return object{"anyOf": schemas} }
	named := func(each any) object { return anyOf(strict.NamedSchema(each), object{"type": "null"}) }
	notAStage := object{"type": "string", "not": object{"enum": stages.Names()}}
	list := object{"type": "array", "items": anyOf(ref("stage"), notAStage)}
	text := object{"type": "string"}
	gpu := object{"type": "string", "pattern": `^cuda:\d+$`}
	parts := object{"pipeline": ref("pipeline"), "motion": ref("motion")}
	datasetOutput := anyOf(strict.Schema(&datasetOutputKeys{}, parts), list)
	dataset := strict.Schema(new(defaultDataset), object{"pipeline": ref("pipeline"), "outputs": named(datasetOutput)})
	defaults := Defaults()

	schema := object{"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "streamd config", "$defs": object{
		"variable": strict.Variable,
		"stage":    stages.Schema(),
		"pipeline": anyOf(list, ref("stage"), object{"type": "string"}),
		"motion":   anyOf(strict.Schema(new(motion.Defaults), nil), object{"type": "boolean"}, ref("variable")),
		"output":   anyOf(strict.Schema(new(defaultOutput), parts), list),
		"stream": strict.Schema(new(defaultStream), object{
			"source": object{"type": "string"}, "pipeline": ref("pipeline"),
			"outputs": named(ref("output")), "motion": ref("motion"),
		}),
	}}
	maps.Copy(schema, strict.Schema(&fileKeys{}, object{
		"device":    anyOf(object{"enum": []string{Auto, CPU, CUDA}}, gpu, ref("variable")),
		"nats":      strict.Schema(&defaults.NATS, nil),
		"http":      anyOf(strict.Schema(&defaults.HTTP, nil), object{"const": false}), // off, to a YAML 1.1 tool
		"cluster":   strict.Schema(&defaults.Cluster, nil),
		"shm":       strict.Schema(&defaults.SharedMemory, nil),
		"batches":   named(strict.Schema(new(defaultBatch), object{"pipeline": ref("pipeline")})),
		"datasets":  named(dataset),
		"pipelines": named(anyOf(list, ref("stage"))),
		"defaults":  ref("stream"),
		"streams":   named(ref("stream")),
		"include":   anyOf(text, object{"type": "array", "items": text}, object{"type": "null"}),
	}))
	encoded, err := json.MarshalIndent(schema, "", " ")
	return append(encoded, '\n'), err
}
