package onnxfile

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// A name that is a number has no quotes in YOLOv5's exports.
var classEntry = regexp.MustCompile(`(?:('\d+'|"\d+"|\d+): *)?('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[\w.-]+)`)

// parseClasses reads a dictionary as Python or JSON writes it, such as {0: 'person', 1: 'bicycle'}, in any order.
// Some of YOLOv5's exports have a list. It returns nil unless each class from 0 on has one name.
func parseClasses(text string) []string {
	entries := classEntry.FindAllStringSubmatch(text, -1)
	if entries == nil {
		return nil
	}
	names, isNamed := make([]string, len(entries)), make([]bool, len(entries))
	for i, entry := range entries {
		class, err := strconv.Atoi(strings.Trim(entry[1], `'"`))
		if entry[1] == "" && strings.HasPrefix(text, "[") {
			class, err = i, nil
		}
		if err != nil || class >= len(names) || isNamed[class] {
			return nil
		}
		if names[class], err = unquote(entry[2]); err != nil {
			return nil
		}
		isNamed[class] = true
	}
	return names
}

func unquote(text string) (name string, err error) {
	quote := text[0]
	switch {
	case quote != '"' && quote != '\'':
		return text, nil
	case json.Unmarshal([]byte(text), &name) == nil: // JSON writes some letters as a pair of escapes
		return name, nil
	}
	var letters []rune
	for rest := text[1 : len(text)-1]; rest != "" && err == nil; {
		var letter rune
		letter, _, rest, err = strconv.UnquoteChar(rest, quote)
		letters = append(letters, letter)
	}
	return string(letters), err
}
