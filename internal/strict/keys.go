package strict

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Key is a field of a struct as its tags declare it:
//
//	key:"name"       the YAML key; add ",required", and ",bare" if a lone value may stand for the mapping
//	                 add ",file" for the path of a file that is read, so that a pipe, device or folder is refused
//	enum:"a b"       the strings allowed
//	range:"1 10"     the least and greatest number allowed
//	count:"1 3"      the lengths that a list may have
//	values:"a list"  what the reference says that it takes, where its type does not tell
//	doc:"Meaning."   for the reference and the schema
type Key struct {
	Name, Doc      string
	Required, Bare bool

	isFile         bool
	values         string
	choices        []string
	limits, counts []float64
	value          reflect.Value
}

// Keys returns those of the struct that defaults points to.
func Keys(defaults any) []Key { return keysOf(reflect.ValueOf(defaults).Elem()) }

func keysOf(value reflect.Value) (keys []Key) {
	for _, field := range reflect.VisibleFields(value.Type()) {
		if options := strings.Split(field.Tag.Get("key"), ","); options[0] != "" {
			keys = append(keys, Key{
				Name: options[0], Doc: field.Tag.Get("doc"), value: value.FieldByIndex(field.Index),
				Required: slices.Contains(options, "required"), Bare: slices.Contains(options, "bare"),
				isFile: slices.Contains(options, "file"), choices: strings.Fields(field.Tag.Get("enum")),
				limits: numbers(field.Tag.Get("range")), counts: numbers(field.Tag.Get("count")),
				values: field.Tag.Get("values"),
			})
		}
	}
	return keys
}

func numbers(tag string) (all []float64) {
	for word := range strings.FieldsSeq(tag) {
		number, _ := strconv.ParseFloat(word, 64)
		all = append(all, number)
	}
	return all
}

func plain(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

func (k *Key) limitsText() string { return plain(k.limits[0]) + " to " + plain(k.limits[1]) }

func (k *Key) countsText() string {
	var words []string
	for _, count := range k.counts {
		words = append(words, plain(count))
	}
	last := len(words) - 1
	return strings.TrimPrefix(strings.Join(words[:last], ", ")+" or "+words[last], " or ")
}

// Values says in Markdown what a key of a stage takes.
func (k *Key) Values() string {
	switch {
	case k.values != "":
		return k.values
	case len(k.choices) > 0:
		return "`" + strings.Join(k.choices, "`, `") + "`"
	case k.counts != nil && k.limits != nil:
		return k.countsText() + " of " + k.limitsText()
	case k.counts != nil:
		return k.countsText() + " numbers"
	case k.value.Kind() == reflect.Map:
		return "keys and values"
	case k.limits != nil:
		return k.limitsText()
	case k.value.Kind() == reflect.Slice:
		return "a list"
	case k.value.Kind() == reflect.String:
		return "text"
	case k.value.Kind() == reflect.Int64:
		return "a time"
	default:
		return "`true`, `false`"
	}
}

// fallback returns the default, or nil if the zero value only marks the key as left out.
func (k *Key) fallback() any {
	isNumber := k.value.CanInt() || k.value.CanFloat()
	zeroIsValid := k.value.Kind() == reflect.Bool || isNumber && k.limits != nil && k.limits[0] <= 0
	if k.Required || k.value.Kind() == reflect.Struct || k.value.IsZero() && !zeroIsValid {
		return nil
	}
	if duration, is := k.value.Interface().(time.Duration); is {
		return duration.String()
	}
	return k.value.Interface()
}

// DefaultText says in Markdown what leaving the key out means.
func (k *Key) DefaultText() string {
	switch value := k.fallback(); {
	case k.Required:
		return "required"
	case value == nil:
		return ""
	case k.counts != nil:
		return "`" + strings.ReplaceAll(fmt.Sprintf("%.4g", value), " ", ", ") + "`"
	default:
		return fmt.Sprintf("`%v`", value)
	}
}
