package location

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

var (
	wildcard = regexp.MustCompile(`\*|%\d*d`)
	number   = regexp.MustCompile(`\d+`)
)

// IsSequence reports whether the source is a pattern for pictures. A file that has the very name comes first.
func (l Location) IsSequence() bool {
	_, err := os.Stat(l.Path)
	return l.Kind == File && errors.Is(err, fs.ErrNotExist) && wildcard.MatchString(filepath.Base(l.Path))
}

// Pictures returns the files of a sequence, with 9 before 10. Like a shell, it leaves hidden ones out.
func (l Location) Pictures() ([]string, error) {
	folder, pattern := filepath.Dir(l.Path), strings.ToValidUTF8(filepath.Base(l.Path), "\ufffd")
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the source
	}
	expression, wildcards := "", append(wildcard.FindAllString(pattern, -1), "")
	for i, literal := range wildcard.Split(pattern, -1) {
		expression += regexp.QuoteMeta(literal)
		if wildcards[i] == "*" {
			expression += ".*"
		} else if wildcards[i] != "" {
			expression += `\d+`
		}
	}
	matcher, err := regexp.Compile("^" + expression + "$")
	if err != nil {
		return nil, err
	}
	var paths []string
	keys := map[string]string{}
	for _, entry := range entries {
		if name := entry.Name(); matcher.MatchString(name) && name[0] != '.' && !entry.IsDir() {
			path := filepath.Join(folder, name)
			paths = append(paths, path)
			keys[path] = number.ReplaceAllStringFunc(name, func(digits string) string { return fmt.Sprintf("%020s", digits) })
		}
	}
	if paths == nil {
		return nil, fmt.Errorf("%w: no name in the folder fits the pattern", syscall.ENOENT)
	}
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(keys[a], keys[b]) })
	return paths, nil
}
