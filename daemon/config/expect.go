package config

import (
	"slices"

	"github.com/streamd-io/streamd/internal/strict"
	"github.com/streamd-io/streamd/pipeline/settings"
)

// checkExpect finds what could never be met, or never be seen.
func checkExpect(s *settings.Stream, at strict.Node) {
	allows := func(o settings.Output) bool { return o.Allows(*s.Expect.MinFPS) }
	if s.Expect.MinFPS != nil && !slices.ContainsFunc(s.Outputs, allows) {
		at.Errorf("this stream cannot meet a min_fps of %g, since its fps is lower; "+
			"raise that, or set its expect.min_fps lower or to null", *s.Expect.MinFPS)
	}
	isSteady := func(o settings.Output) bool { return o.Pipeline == nil || !o.Pipeline.IsRandom() }
	if s.Expect.MaxFrozen != nil && !slices.ContainsFunc(s.Outputs, isSteady) {
		at.Errorf("random stages would hide a frozen picture of this stream; " +
			"add an output with none, or set its expect.max_frozen to null")
	}
}
