package starter

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/stages"
)

// takeNames gives the classes the user's names, in place of any that the model has.
func (m *model) takeNames(given string, hidden variables) error {
	if given == "" {
		return nil
	}
	m.namesKey = "names: " + given
	names, isBuiltIn := stages.BuiltInNames[given]
	if !isBuiltIn {
		path := absolute(given)
		var err error
		if names, err = stages.ReadNames(path); err != nil {
			return fmt.Errorf("expected coco, coco91, or a file with one name a line; %s: %w", secret.Path(given), err)
		}
		m.namesKey = "names_file: " + hidden.path("NAMES", path)
	}
	// nms cannot count the classes of a model that picks its own boxes, and would put wrong names on them.
	if m.Classes != nil && len(names) != len(m.Classes) {
		return fmt.Errorf("there are %d names, but the model has %d of its own; leave --names out to use those",
			len(names), len(m.Classes))
	}
	return nil
}

func (m *model) hasNames() bool {
	return m.namesKey != "" || m.Classes != nil && stages.AreGoodNames(m.Classes)
}

// named returns a stage that reads classes. Unless the model names them, a line has the user's names, or else a hint.
func (m *model) named(stage, keys, hint string) string {
	if m.hasNames() && m.namesKey == "" {
		return fmt.Sprintf("%s: {%s}", stage, keys)
	}
	lines := append(strings.Split(keys, ", "), cmp.Or(m.namesKey, hint))
	return stage + ":\n    " + strings.Join(lines, "\n    ")
}
