package catalog

import "testing"

func TestAClassIsTheSameHoweverItsAccentsAreComposed(t *testing.T) {
	for _, classes := range [][]string{nil, {"caf\u00e9", "dog"}, {"cafe\u0301", "dog"}} {
		c, err := parse("a.mp4,caf\u00e9\nb.mp4,cafe\u0301\nc.mp4,dog", classes...)
		if err != nil {
			t.Fatal(err)
		}
		if got := [3]int{c.Entries[0].Label, c.Entries[1].Label, c.Entries[2].Label}; got != [3]int{0, 0, 1} {
			t.Errorf("with the classes %q, the labels are %v", classes, got)
		}
	}
}
