package strict

import (
	"bytes"
	"errors"
	"io"

	"go.yaml.in/yaml/v4"
)

// Parse returns the root of the one document in text. The name prefixes its errors.
func Parse(name string, text []byte) (Node, error) {
	report := &report{name: name}
	root, _ := report.parse(name, text)
	return root, report.err()
}

// Include is Parse for another file, whose mistakes and limits count with those of n's document.
func (n Node) Include(name string, text []byte) (root Node, ok bool) {
	if !n.Spend(1) {
		return Node{}, false
	}
	return n.document.parse(name, text)
}

func (r *report) parse(name string, text []byte) (root Node, ok bool) {
	before := r.added
	d := &document{r, name, r.documents}
	r.documents++
	if !d.checkMarks(text) {
		return Node{}, false
	}
	roots, err := load(text)
	if err != nil {
		d.add(explain(err, text))
		return Node{}, false
	}
	if len(roots) == 0 {
		return Node{&yaml.Node{Line: 1, Column: 1}, d}.Empty(), true
	}
	if len(roots) > 1 {
		Node{roots[1], d}.Errorf("a second YAML document starts here; remove the --- above it")
	}
	root = Node{roots[0], d}
	root.findMisreadings()
	return root, r.added == before
}

// load returns the YAML documents that are not empty.
func load(text []byte) (roots []*yaml.Node, err error) {
	loader, err := yaml.NewLoader(bytes.NewReader(text), yaml.WithV3Defaults(), yaml.WithPlugin(depthLimit))
	for err == nil {
		var next yaml.Node
		err = loader.Load(&next)
		if err == nil && len(next.Content) > 0 && !(Node{yaml: next.Content[0]}).IsNull() {
			roots = append(roots, next.Content[0])
		}
	}
	if errors.Is(err, io.EOF) {
		return roots, nil
	}
	return nil, err
}
