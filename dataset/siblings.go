package dataset

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/streamd-io/streamd/dataset/catalog"
	"github.com/streamd-io/streamd/dataset/storage"
)

// ListTogether lists some datasets of a config, and numbers their classes together with those of their siblings.
func ListTogether(wanted []*Config) ([]Listing, error) {
	listings, errs := make([]Listing, len(wanted)), make([]error, len(wanted))
	for i, c := range wanted {
		listed, err := c.videoSource().List()
		listings[i], errs[i] = Listing{Config: c, Catalog: listed}, c.withPlace(err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	needsOthers := func(l Listing) bool { return !l.Catalog.HasOwnOrder() || l.Catalog.MayCountFromOne() }
	if !slices.ContainsFunc(listings, needsOthers) {
		return listings, nil
	}
	f := listFamily(listings)
	for _, l := range listings {
		l.Catalog.CountLike(f.catalogs)
		if l.Catalog.MayCountFromOne() {
			slog.Warn("no label is 0, and the labels are taken to count from 0; if they count from 1, "+
				"put each number before its name in classes_file", "dataset", l.Name)
		}
	}
	groups := catalog.NumberTogether(f.catalogs, f.names)
	for i := range listings {
		l := &listings[i]
		if group := groups[slices.Index(f.configs, l.Config)]; !l.Catalog.HasOwnOrder() {
			errs[i] = f.join(l, group)
		}
	}
	return listings, errors.Join(errs...)
}

// family is all the datasets of a config, in its order.
type family struct {
	configs  []*Config
	names    []string
	catalogs []*catalog.Catalog
	errs     []error // why a sibling's classes are unknown
}

func listFamily(listings []Listing) *family {
	f := &family{configs: listings[0].Siblings}
	if f.configs == nil {
		for _, l := range listings {
			f.configs = append(f.configs, l.Config)
		}
	}
	for _, c := range f.configs {
		var listed *catalog.Catalog
		var err error
		if i := slices.IndexFunc(listings, func(l Listing) bool { return l.Config == c }); i >= 0 {
			listed = listings[i].Catalog
		} else if listed, err = c.videoSource().ListClasses(); err != nil {
			listed = &catalog.Catalog{}
		}
		f.names, f.catalogs, f.errs = append(f.names, c.Name), append(f.catalogs, listed), append(f.errs, err)
	}
	return f
}

// join notes a listing's group, and says why its labels cannot be trusted.
// A missing test set rarely has a class that training lacks, but without the training set the labels are a guess.
func (f *family) join(l *Listing, group *catalog.Group) error {
	if group.Err != nil {
		return l.withPlace(fmt.Errorf("cannot number the classes of %s: %w", l.Name, group.Err))
	}
	for _, member := range group.Members {
		if f.configs[member] != l.Config {
			l.NumberedWith = append(l.NumberedWith, f.names[member])
		}
	}
	for missing, err := range f.errs {
		if err == nil || group.Settled && !l.MultiLabel { // multi-hot labels are as wide as the classes
			continue
		}
		cause, _, _ := strings.Cut(f.configs[missing].withPlace(err).Error(), "\n")
		leads := slices.ContainsFunc(group.Members, func(member int) bool { return f.leads(member, missing) })
		if !leads || errors.Is(err, storage.ErrUnavailable) { // an outage may hit only some of the ranks
			return l.withPlace(fmt.Errorf("the labels of %s depend on the classes of %s, which cannot be listed; mend "+
				"or remove that, or give either of them classes or classes_file: %s", l.Name, f.names[missing], cause))
		}
		slog.Warn("another dataset cannot be listed, and any class that only it has would change these labels; "+
			"set classes to fix them", "dataset", l.Name, "other", f.names[missing], "cause", cause)
	}
	return nil
}

// leads reports whether a dataset is more likely than another to be the training set: it alone shuffles, or is first.
func (f *family) leads(a, b int) bool {
	if f.configs[a].Shuffle != f.configs[b].Shuffle {
		return f.configs[a].Shuffle
	}
	return a < b
}
