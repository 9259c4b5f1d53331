package catalog

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestDatasetsWhoseClassesOverlapAreNumberedTogether(t *testing.T) {
	// A dataset is its rows' labels, and after a colon its given classes.
	for sets, want := range map[string]string{
		"a b c|c a":              "[0 1 2]/3 [2 0]/3",
		"c d|x y|a b|b c":        "[2 3]/4 [0 1]/2 [0 1]/4 [1 2]/4",
		"a:c b a|a b":            "[2]/3 [2 1]/3",
		"b:d b|a b c d|c e":      "[1]/2 [2 1 3 0]/5 [3 4]/5",
		"a:a b|x:x b|a":          "[0]/2 [0]/2 [0]/2",
		"a:a b c|a:a b x|b":      "[0]/3 [0]/3 [1]/3",
		"a:a b|a:b a|a":          `it shares classes with d0 and d1, whose classes give "a" different labels`,
		"0 10 2|2|7":             "[0 10 2]/11 [2]/11 [7]/8",
		"7:9 7|7":                "[1]/2 [1]/2",
		"7:9 7|7 3":              "[1]/2 [7 3]/8",
		"0:a b|1|-1":             "[0]/2 [1]/2 [-1]/0",
		"a caf\u00e9|cafe\u0301": "[0 1]/2 [1]/2",
	} {
		var catalogs []*Catalog
		var names, got []string
		for set := range strings.SplitSeq(sets, "|") {
			labels, given, _ := strings.Cut(set, ":")
			c, err := parse("v.mp4,"+strings.ReplaceAll(labels, " ", "\nv.mp4,"), strings.Fields(given)...)
			must(t, err)
			catalogs, names = append(catalogs, c), append(names, fmt.Sprint("d", len(names)))
		}
		groups := NumberTogether(catalogs, names)
		for i, c := range catalogs {
			var labels []int
			for _, e := range c.Entries {
				labels = append(labels, e.Label)
				if e.Label >= 0 && c.Classes[e.Label] != e.Class {
					t.Errorf("%s: %+v among %q", sets, e, c.Classes)
				}
			}
			got = append(got, fmt.Sprintf("%v/%d", labels, len(c.Classes)))
			if groups[i].Err != nil && !c.HasOwnOrder() {
				got = []string{strings.Split(groups[i].Err.Error(), ";")[0]}
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s", sets, got)
		}
	}
}

func TestSeveralLabelsAreNumberedTogether(t *testing.T) {
	train, err := parseWith(Source{MultiLabel: true}, "a.mp4 b c\nb.mp4 a")
	must(t, err)
	val, err := parseWith(Source{MultiLabel: true}, "a.mp4 d b")
	must(t, err)
	NumberTogether([]*Catalog{train, val}, []string{"train", "val"})
	if got := val.Entries[0].Labels; !slices.Equal(got, []int{1, 3}) || len(train.Classes) != 4 ||
		len(val.OwnClasses) != 2 {
		t.Error(got, train.Classes, val.OwnClasses)
	}
}

func TestNumbersThatASiblingLowersAreRefused(t *testing.T) {
	train, err := parseWith(Source{ClassesFile: classesFile(t, ucf)}, "a.avi 1")
	must(t, err)
	val, err := parse("a.avi 3")
	must(t, err)
	err = NumberTogether([]*Catalog{train, val}, []string{"train", "val"})[1].Err
	if !strings.HasPrefix(fmt.Sprint(err), "its label 3 is 2 by the classes_file of train") {
		t.Error(err)
	}
}
