// Package strict reads YAML into structs and reports every mistake with its position.
package strict

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Node is a place in a document. The zero Node stands for a key that was left out.
type Node struct {
	yaml     *yaml.Node
	document *document
}

// Place returns n's position as file:line:col.
func (n Node) Place() string {
	return fmt.Sprintf("%s:%d:%d", n.document.name, n.yaml.Line, n.yaml.Column)
}

// Resolve makes a path that stands in n's document relative to the document's folder.
// A document that was piped in has none, and takes the working folder.
func (n Node) Resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[1:])
	}
	folder := filepath.Dir(n.document.name)
	if slices.Contains([]string{"/dev", "/dev/fd", "/proc/self/fd"}, folder) {
		folder = "."
	}
	return filepath.Join(folder, path)
}

// Err returns the mistakes recorded anywhere in n's document and those it includes, one a line.
func (n Node) Err() error { return n.document.err() }

// Exists tells a written value from one that was left out.
func (n Node) Exists() bool { return n.yaml != nil }

// IsNull reports whether n is empty or null.
func (n Node) IsNull() bool { return n.IsScalar() && n.yaml.ShortTag() == "!!null" }

// IsScalar reports whether n is a single value.
func (n Node) IsScalar() bool { return n.yaml.Kind == yaml.ScalarNode }

// IsList reports whether n is a sequence.
func (n Node) IsList() bool { return n.yaml.Kind == yaml.SequenceNode }

// IsMap reports whether n is a mapping.
func (n Node) IsMap() bool { return n.yaml.Kind == yaml.MappingNode }

// Name returns a key as it is written.
func (n Node) Name() string { return n.yaml.Value }

// A name may become a token of a subject, or a folder.
var validName = regexp.MustCompile(`^[\w-]{1,128}$`)

// CheckName reports whether a key that the user chose is fit to be a name, and records it if not.
func (n Node) CheckName() bool {
	valid := validName.MatchString(n.Name())
	if !valid {
		n.Errorf("a name must be at most 128 letters (a to z), digits, - and _")
	}
	return valid
}

// Empty returns a null value at n's position.
func (n Node) Empty() Node {
	return Node{&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: n.yaml.Line, Column: n.yaml.Column}, n.document}
}

func (n Node) child(node *yaml.Node) Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return Node{node, n.document}
}

// Items returns the items of a list. Anything else is a list of itself.
func (n Node) Items() []Node {
	if !n.Spend(len(n.yaml.Content)) {
		return nil
	}
	if !n.IsList() {
		return []Node{n}
	}
	items := make([]Node, len(n.yaml.Content))
	for i, item := range n.yaml.Content {
		items[i] = n.child(item)
	}
	return items
}

// Entries yields the keys and values of a mapping, those merged in with << last. Null has none.
func (n Node) Entries() iter.Seq2[Node, Node] {
	return func(yield func(key, value Node) bool) {
		seen, merged := map[string]Node{}, map[*yaml.Node]bool{}
		for pending := []Node{n}; n.Exists() && len(pending) > 0 && n.Spend(1); pending = pending[1:] {
			mapping := pending[0]
			if merged[mapping.yaml] || mapping.IsNull() {
				continue
			}
			merged[mapping.yaml] = true
			if !mapping.IsMap() {
				mapping.Errorf("expected keys and values here, found %s", mapping.kind())
				continue
			}
			for i := 0; i+1 < len(mapping.yaml.Content); i += 2 {
				key, value := n.child(mapping.yaml.Content[i]), n.child(mapping.yaml.Content[i+1])
				if !n.Spend(1 + len(key.Name())/bytesAUnit) {
					return
				}
				first, repeated := seen[key.Name()]
				switch {
				case !key.IsScalar():
					key.Errorf("a key must be a name, found %s", key.kind())
				case key.Name() == "<<":
					pending = append(pending, value.Items()...)
				case repeated && mapping == n:
					key.Errorf("this key is already set on line %d; remove one of them", first.yaml.Line)
				case !repeated:
					seen[key.Name()] = key
					if !yield(key, value) {
						return
					}
				}
			}
		}
	}
}

// At returns the value of a key, or n if it has none: the best place to report a mistake about that key.
func (n Node) At(name string) Node {
	if n.IsMap() {
		for key, value := range n.Entries() {
			if key.Name() == name {
				return value
			}
		}
	}
	return n
}

func (n Node) kind() Own {
	switch {
	case n.IsList():
		return "a list"
	case n.IsMap():
		return "keys and values"
	default:
		return "a single value"
	}
}
