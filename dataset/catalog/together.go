package catalog

import (
	"fmt"
	"slices"
)

// Group is datasets whose classes overlap, by their places in a list of catalogs.
type Group struct {
	Members []int
	// Settled says that no further dataset could change a label: they are numbers, or all among given classes.
	Settled bool
	Err     error // why the members that give no classes cannot be numbered
}

// HasOwnOrder reports whether other datasets have no bearing on it, since its classes are given or it has none.
func (c *Catalog) HasOwnOrder() bool { return c.given != nil || len(c.Classes) == 0 }

// NumberTogether gives one numbering to the catalogs whose classes overlap, directly or through others.
// Given classes never change, and the others follow them. It returns each catalog's group.
func NumberTogether(catalogs []*Catalog, names []string) []*Group {
	groups := make([]*Group, len(catalogs))
	keys := make([][]string, len(catalogs))
	holders := map[string][]int{} // by key
	for i, c := range catalogs {
		keys[i] = c.keys(catalogs)
		for _, key := range keys[i] {
			holders[key] = append(holders[key], i)
		}
	}
	for first := range catalogs {
		if groups[first] != nil {
			continue
		}
		g := &Group{Members: []int{first}}
		groups[first] = g
		for n := 0; n < len(g.Members); n++ {
			member := g.Members[n]
			for _, key := range keys[member] {
				// Two lists of given classes have nothing to agree on.
				isFree := func(i int) bool { return catalogs[i].given == nil }
				if !slices.ContainsFunc(holders[key], isFree) {
					continue
				}
				for _, other := range holders[key] {
					if groups[other] == nil {
						groups[other], g.Members = g, append(g.Members, other)
					}
				}
				delete(holders, key)
			}
		}
		slices.Sort(g.Members)
		g.number(catalogs, names)
	}
	return groups
}

// keys are what links a catalog to others. Numbers link to given classes only if those name them all.
func (c *Catalog) keys(all []*Catalog) (keys []string) {
	names, prefix := c.used, ""
	if c.given != nil {
		names = c.given.names
	}
	namesAll := func(other *Catalog) bool {
		return other.given != nil && count(other.given.byName, c.used) == len(c.used)
	}
	if c.numeric && !slices.ContainsFunc(all, namesAll) {
		prefix = "\x00"
	}
	for _, name := range names {
		keys = append(keys, prefix+composed(name))
	}
	return keys
}

func count(labels map[string]int, names []string) (n int) {
	for _, name := range names {
		if _, has := labels[composed(name)]; has {
			n++
		}
	}
	return n
}

func (g *Group) number(catalogs []*Catalog, names []string) {
	var used []string
	var given []int
	numeric := true
	for _, i := range g.Members {
		if c := catalogs[i]; c.given != nil {
			given = append(given, i)
		} else {
			used, numeric = append(used, c.used...), numeric && c.numeric
		}
	}
	classes := sortedNames(used)
	switch {
	case len(classes) == 0:
		g.Settled = true
		return
	case given != nil:
		classes = g.follow(given, classes, catalogs, names)
	case numeric:
		g.Settled, g.Err = true, checkIDs(classes, catalogs, names)
		classes = numbersUpTo(classes)
	}
	labels := labelsByName(classes)
	for _, i := range g.Members {
		if c := catalogs[i]; c.given == nil {
			moved := make([]int, len(c.Classes))
			for old, name := range c.Classes {
				moved[old] = labels[composed(name)]
			}
			c.relabel(moved, classes)
		}
	}
}

// follow returns the given classes that have the most of those in use, and after them the rest.
func (g *Group) follow(given []int, used []string, catalogs []*Catalog, names []string) []string {
	held := func(i int) int { return count(catalogs[i].given.byName, used) }
	best := slices.MaxFunc(given, func(a, b int) int { return held(a) - held(b) })
	classes := sortedAfter(catalogs[best].given, used)
	g.Settled = held(best) == len(used)
	labels := labelsByName(classes)
	for _, i := range given {
		for _, name := range used {
			if label, has := catalogs[i].given.byName[composed(name)]; has && label != labels[composed(name)] {
				g.Err = fmt.Errorf("it shares classes with %s and %s, whose classes give %s different labels; "+
					"give it classes or classes_file too", names[best], names[i], quote(name))
			}
		}
	}
	return classes
}

func sortedAfter(given *classes, used []string) []string {
	all := slices.Clone(given.names)
	for _, name := range used {
		if _, has := given.byName[composed(name)]; !has {
			all = append(all, name)
		}
	}
	return all
}

// checkIDs finds numbers that stay here, while another dataset's classes_file turns the same ones into other labels.
func checkIDs(numbers []string, catalogs []*Catalog, names []string) error {
	for i, c := range catalogs {
		if c.given == nil || count(c.given.byID, numbers) < len(numbers) {
			continue
		}
		for _, number := range numbers {
			if n, _ := wholeNumber(number); c.given.byID[number] != n {
				return fmt.Errorf("its label %d is %d by the classes_file of %s; give it that file too, "+
					"or classes of its own", n, c.given.byID[number], names[i])
			}
		}
	}
	return nil
}
