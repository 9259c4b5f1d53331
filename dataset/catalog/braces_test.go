package catalog

import (
	"strings"
	"testing"
)

func FuzzExpand(f *testing.F) {
	for _, seed := range []string{"s/{08..11}.tar", "https://h/{a,b}/{9..10}.tar?x={1..2}", "{{1..2},}", "{3..1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		names, err := expand(pattern)
		if err == nil && (len(names) == 0 || len(names) > maxExpansions) {
			t.Errorf("%d names", len(names))
		}
		if !strings.Contains(pattern, "{") && (len(names) != 1 || names[0] != pattern) {
			t.Errorf("got %q", names)
		}
	})
}
