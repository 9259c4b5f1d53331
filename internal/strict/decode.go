package strict

import (
	"reflect"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/internal/typo"
)

// Decode sets the fields that n names in the struct that into points to, and reports whether it
// found no mistake. Fields are declared with the tags of a Key.
//
// A Node field keeps its value unread, a slice takes a lone value too, and null clears a pointer.
// Keys that start with x- are left for the user's anchors, and $schema for their editor.
func (n Node) Decode(into any) bool {
	before := n.document.added
	n.decodeStruct(reflect.ValueOf(into).Elem())
	return n.document.added == before
}

func (n Node) decodeStruct(into reflect.Value) {
	keys := keysOf(into)
	if bare := slices.IndexFunc(keys, func(key Key) bool { return key.Bare }); bare >= 0 && n.IsScalar() && !n.IsNull() {
		n.decodeValue(&keys[bare], keys[bare].value)
		return
	}
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.Name
	}
	if !n.IsMap() && !n.IsNull() {
		n.Errorf("expected keys and values here, found %s; the keys are %s", n.kind(), list(names))
		return
	}
	before := n.document.added
	for name, value := range n.Entries() {
		if i := slices.Index(names, name.Name()); i >= 0 {
			value.decodeValue(&keys[i], keys[i].value)
			keys[i].Required = false
		} else if !strings.HasPrefix(name.Name(), "x-") && name.Name() != "$schema" {
			name.unknownKey(value, names)
		}
	}
	if n.document.added > before {
		return // a missing key is most likely the misspelt one
	}
	for _, key := range keys {
		if key.Required {
			n.Errorf("%s is missing", Own(key.Name))
		}
	}
}

func (n Node) unknownKey(value Node, keys []string) {
	before, _, glued := strings.Cut(n.Name(), ":")
	isNear := func(key string) bool { return typo.Distance(key, n.Name()) <= 2 }
	switch i := slices.Index(keys, before); {
	case glued && i >= 0:
		n.Errorf("unknown key; put a space after %q", Own(keys[i]+":"))
	case len(keys) == 1:
		n.Errorf("unknown key; the only one here is %q", Own(keys[0]))
	case value.IsNull() && !slices.ContainsFunc(keys, isNear):
		// In { }, a comma cuts an unquoted value in two, and this may be its second half.
		n.Errorf("unknown key with no value; quote values that hold a comma, or write one of %s", list(keys))
	default:
		n.Errorf("unknown key; %s", Own(typo.Suggest(n.Name(), keys)))
	}
}

func list(keys []string) Own { return Own(strings.Join(keys, ", ")) }

func (n Node) decodeValue(key *Key, into reflect.Value) {
	switch {
	case into.Type() == reflect.TypeFor[Node]():
		into.Set(reflect.ValueOf(n))
	case into.Kind() == reflect.Struct:
		n.decodeStruct(into)
	case into.Kind() == reflect.Pointer && n.IsNull():
		into.SetZero()
	case into.Kind() == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		n.decodeValue(key, into.Elem())
	case into.Kind() == reflect.Slice:
		items := n.Items()
		if key.counts != nil && !slices.Contains(key.counts, float64(len(items))) {
			n.Errorf("%s takes %s values, not %d", Own(key.Name), Own(key.countsText()), len(items))
			return
		}
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		for i, item := range items {
			item.decodeValue(key, into.Index(i))
		}
	case into.Kind() == reflect.Map:
		into.Set(reflect.MakeMap(into.Type()))
		for name, node := range n.Entries() {
			value := reflect.New(into.Type().Elem()).Elem()
			node.decodeValue(key, value)
			into.SetMapIndex(reflect.ValueOf(name.Name()), value)
		}
	default:
		n.decodeScalar(key, into)
	}
}
