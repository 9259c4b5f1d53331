package config

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/internal/textfile"
)

const (
	maxPatterns = 64
	maxChoices  = 12 // braces and commas in a pattern, with which its time multiplies
)

// pattern is an item of include.
type pattern struct {
	folder, glob string
	node         strict.Node
}

type includedKeys struct {
	Streams strict.Node `key:"streams"`
}

func readPatterns(include strict.Node) (patterns []pattern) {
	if !include.Exists() || include.IsNull() {
		return nil
	}
	for i, node := range include.Items() {
		if i == maxPatterns {
			node.Errorf("include has at most %d patterns", maxPatterns)
			break
		}
		text, ok := node.Text("include")
		folder, glob := doublestar.SplitPattern(filepath.Clean(text))
		switch {
		case !ok:
		case text == "" || glob == "" || glob == "." || glob == "..":
			node.Errorf("include takes a pattern for files, such as cameras.d/*.yaml")
		case !doublestar.ValidatePattern(glob):
			node.Errorf(`include has a bracket or a brace that is not paired; put \ before one that is part of a name`)
		case strings.Count(glob, "{")+strings.Count(glob, ",") > maxChoices:
			node.Errorf("include has too many {a,b} choices; list several patterns, or use *")
		default:
			patterns = append(patterns, pattern{node.Resolve(folder + "/"), glob, node})
		}
	}
	return patterns
}

// patternsIn returns the patterns of a main file, and leaves its mistakes to parse.
func patternsIn(path, text string) []pattern {
	root, err := strict.Parse(path, []byte(text))
	if err != nil || root.At("include") == root {
		return nil
	}
	return readPatterns(root.At("include"))
}

// readIncluded returns the streams key of each included file, in the order of their paths.
func (c *Config) readIncluded(main string, patterns []pattern) (streams []strict.Node) {
	matched := make([]bool, len(patterns))
	for _, path := range slices.Sorted(maps.Keys(c.files)) {
		file := c.files[path]
		if path == main || len(patterns) == 0 {
			continue
		}
		i := min(file.pattern, len(patterns)-1) // a file that is being changed may date from an older list
		matched[i] = true
		if file.err != nil {
			patterns[i].refuse(path, file.err)
			continue
		}
		var keys includedKeys
		if root, ok := patterns[i].node.Include(path, []byte(file.text)); ok {
			root.Decode(&keys)
			streams = append(streams, keys.Streams)
		}
	}
	for i, p := range patterns {
		if !matched[i] {
			c.Unmatched = append(c.Unmatched, p.node.Place())
		}
	}
	return streams
}

func (p pattern) refuse(path string, cause error) {
	var advice strict.Own
	if errors.Is(cause, textfile.ErrNotRegular) {
		advice = "; write a pattern that matches only files, such as cameras.d/*.yaml"
	}
	p.node.Errorf("cannot include %s: %v%s", strict.Own(secret.Path(filepath.Clean(path))), cause, advice)
}
