package strict

import (
	"maps"
	"reflect"
	"slices"
)

type object = map[string]any

// Variable is the JSON Schema of a value that holds ${VAR}, which may stand for any single value.
// Schemas refer to it as #/$defs/variable.
var Variable = object{"type": "string", "pattern": `\$\{`}

func anyOf(schemas ...any) object { return object{"anyOf": schemas} }

// Schema returns the JSON Schema of what Decode takes for the struct that defaults points to.
// The schemas of its Node fields are given by key.
func Schema(defaults any, nodes map[string]any) map[string]any {
	return structSchema(reflect.ValueOf(defaults).Elem(), nodes)
}

// NamedSchema returns the schema of a mapping from names to values of one kind.
func NamedSchema(each any) map[string]any {
	return object{"type": "object", "propertyNames": object{"pattern": validName.String()}, "additionalProperties": each}
}

func structSchema(defaults reflect.Value, nodes object) object {
	properties := object{}
	schema := object{
		"type": []string{"object", "null"}, "properties": properties,
		"patternProperties": object{`^(x-|\$schema$)`: true}, "additionalProperties": false,
	}
	var required []string
	var bare any
	for _, key := range keysOf(defaults) {
		value, isNode := nodes[key.Name].(object)
		if !isNode {
			value = key.schema(key.value)
		}
		if key.Bare && key.limits != nil {
			bare = value
		} else if key.Bare {
			bare = object{"allOf": []any{object{"type": "string"}, value}}
		}
		described := object{"description": key.Doc}
		if fallback := key.fallback(); fallback != nil {
			described["default"] = fallback
		}
		maps.Copy(described, value)
		properties[key.Name] = described
		if key.Required {
			required = append(required, key.Name)
			schema["type"], schema["required"] = "object", required
		}
	}
	if bare != nil {
		return anyOf(schema, bare)
	}
	return schema
}

func (k *Key) schema(value reflect.Value) object {
	var schema object
	switch value.Kind() {
	case reflect.Struct:
		return structSchema(value, nil)
	case reflect.Pointer:
		return anyOf(k.schema(reflect.Zero(value.Type().Elem())), object{"type": "null"})
	case reflect.Slice:
		item := k.schema(reflect.Zero(value.Type().Elem()))
		var forms []any
		for _, count := range k.counts {
			forms = append(forms, object{"type": "array", "items": item, "minItems": count, "maxItems": count})
		}
		if k.counts == nil {
			forms = append(forms, object{"type": "array", "items": item})
		}
		if k.counts == nil || slices.Contains(k.counts, 1) {
			forms = append(forms, item)
		}
		return anyOf(forms...)
	case reflect.Map:
		return object{"type": "object", "additionalProperties": k.schema(reflect.Zero(value.Type().Elem()))}
	case reflect.Bool:
		schema = object{"type": "boolean"}
	case reflect.Int64: // a time.Duration
		schema = object{"type": "string", "pattern": `^([0-9.]+(ns|us|ms|s|m|h))+$`}
	case reflect.Int:
		schema = object{"type": "integer"}
	case reflect.Float64:
		schema = object{"type": "number"}
	default:
		if len(k.choices) == 0 {
			return object{"type": []string{"string", "number", "boolean"}}
		}
		schema = object{"enum": k.choices}
	}
	if k.limits != nil {
		schema["minimum"], schema["maximum"] = k.limits[0], k.limits[1]
	}
	return anyOf(schema, object{"$ref": "#/$defs/variable"})
}
