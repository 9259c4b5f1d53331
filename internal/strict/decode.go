package strict

import (
	"reflect"
	"slices"
	"strings"
)

// Decode sets the fields that n names in the struct that into points to, and reports whether it
// found no mistake. Fields are declared with these tags:
//
//	key:"name"       the YAML key; add ",required", and ",bare" if a lone value may stand for the mapping
//	enum:"a b"       the strings allowed
//	range:"1 10"     the least and greatest number allowed
//
// A Node field keeps its value unread, a slice takes a lone value too, and null clears a pointer.
// Keys that start with x- are left for the user's anchors.
func (n Node) Decode(into any) bool {
	before := n.report.added
	n.decodeStruct(reflect.ValueOf(into).Elem())
	return n.report.added == before
}

type field struct {
	key            string
	required, bare bool
	tag            reflect.StructTag
	value          reflect.Value
}

func fieldsOf(value reflect.Value) (fields []field, keys []string) {
	for _, declared := range reflect.VisibleFields(value.Type()) {
		if options := strings.Split(declared.Tag.Get("key"), ","); options[0] != "" {
			keys = append(keys, options[0])
			fields = append(fields, field{
				key: options[0], required: slices.Contains(options, "required"), bare: slices.Contains(options, "bare"),
				tag: declared.Tag, value: value.FieldByIndex(declared.Index),
			})
		}
	}
	return fields, keys
}

func (n Node) decodeStruct(into reflect.Value) {
	fields, keys := fieldsOf(into)
	if bare := slices.IndexFunc(fields, func(f field) bool { return f.bare }); bare >= 0 && n.IsScalar() && !n.IsNull() {
		n.decodeValue(keys[bare], fields[bare].tag, fields[bare].value)
		return
	}
	before := n.report.added
	for key, value := range n.Entries() {
		if i := slices.Index(keys, key.Name()); i >= 0 {
			value.decodeValue(keys[i], fields[i].tag, fields[i].value)
			fields[i].required = false
		} else if !strings.HasPrefix(key.Name(), "x-") {
			key.unknownKey(value, keys)
		}
	}
	if n.report.added > before {
		return // a missing key is most likely the misspelt one
	}
	for _, f := range fields {
		if f.required {
			n.Errorf("%s is missing", f.key)
		}
	}
}

func (n Node) unknownKey(value Node, keys []string) {
	name := n.Name()
	switch before, _, glued := strings.Cut(name, ":"); {
	case glued:
		n.Errorf("unknown key; put a space after %q", before+":")
	case value.IsNull() && !slices.ContainsFunc(keys, func(key string) bool { return editDistance(key, name) <= 2 }):
		// In { }, a comma cuts an unquoted password in two, and this may be its second half.
		n.Errorf("unknown key with no value; quote values that hold a comma, or write one of %s", strings.Join(keys, ", "))
	default:
		n.Errorf("unknown key %q; %s", name, Suggest(name, keys))
	}
}

func (n Node) decodeValue(key string, tag reflect.StructTag, into reflect.Value) {
	switch {
	case into.Type() == reflect.TypeFor[Node]():
		into.Set(reflect.ValueOf(n))
	case into.Kind() == reflect.Struct:
		n.decodeStruct(into)
	case into.Kind() == reflect.Pointer && n.IsNull():
		into.SetZero()
	case into.Kind() == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		n.decodeValue(key, tag, into.Elem())
	case into.Kind() == reflect.Slice:
		items := n.Items()
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		for i, item := range items {
			item.decodeValue(key, tag, into.Index(i))
		}
	default:
		n.decodeScalar(key, tag, into)
	}
}
