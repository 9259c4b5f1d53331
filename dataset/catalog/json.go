package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"maps"
	"regexp"
	"slices"
)

var startsAsJSON = regexp.MustCompile(`^\s*(\{\s*["}]|\[\s*([{"\]]|\[\s*["\d]))`)

type object = map[string]json.RawMessage

// objects yields those of a JSON list or of JSON Lines, each with the line that it starts on.
func objects(text []byte, r *report) iter.Seq2[int, object] {
	return func(yield func(int, object) bool) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		line, counted := 1, 0
		// nextLine passes over what lies between two values.
		nextLine := func() int {
			start := len(text) - len(bytes.TrimLeft(text[decoder.InputOffset():], ", \t\n"))
			line += bytes.Count(text[counted:max(start, counted)], []byte("\n"))
			counted = max(start, counted)
			return line
		}
		isList := bytes.TrimSpace(text)[0] == '['
		if isList {
			_, _ = decoder.Token() // the bracket
		}
		for decoder.More() && !r.full() {
			at := nextLine()
			values, err := nextObject(decoder)
			if err != nil {
				r.addf(at, "%w", err)
				return
			}
			if !yield(at, values) {
				return
			}
		}
		at := nextLine()
		rest := string(bytes.TrimSpace(text[counted:]))
		if isList && rest != "]" || !isList && rest != "" {
			r.addf(at, "the JSON is cut short, or goes on after its end; write one list, or one object a line")
		}
	}
}

func nextObject(decoder *json.Decoder) (values object, err error) {
	var raw json.RawMessage
	err = decoder.Decode(&raw)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return nil, errors.New("the JSON is cut short; close its quotes and brackets, or fetch the file again")
	case err != nil:
		return nil, errors.New("this row is not valid JSON: " + err.Error())
	case len(raw) > maxRowBytes || raw[0] != '{':
		return nil, errors.New(`this is not one video's object; write a list of {"path": …, "label": …}, or one a line`)
	}
	return values, json.Unmarshal(raw, &values)
}

// jsonKeys returns the keys that any of the objects has, which serve as a header.
func jsonKeys(text []byte, r *report) []string {
	keys := map[string]bool{}
	for line, values := range objects(text, r) {
		for key := range values {
			keys[key] = true
		}
		if len(keys) > maxColumns {
			r.addf(line, "there are more than %d different keys; write a list with an object for each video", maxColumns)
			break
		}
	}
	return slices.Sorted(maps.Keys(keys))
}

func (t table) jsonRows(r *report) iter.Seq[row] {
	return func(yield func(row) bool) {
		for line, values := range objects(t.text, r) {
			cells := make([]string, len(t.keys))
			for i, key := range t.keys {
				cells[i] = jsonText(values[key])
			}
			if !yield(row{line, cells}) {
				return
			}
		}
	}
}

// jsonText returns a string's text, nothing for null, and any other value as JSON.
func jsonText(value json.RawMessage) string {
	if len(value) == 0 || string(value) == "null" {
		return ""
	}
	if value[0] == '"' {
		return unquote(string(value))
	}
	var text bytes.Buffer
	_ = json.Compact(&text, value) // it has been decoded
	return text.String()
}
