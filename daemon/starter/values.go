package starter

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/streamd-io/streamd/internal/location"
	"github.com/streamd-io/streamd/internal/secret"
)

// variables has the values that a config's text leaves to the environment, by name.
type variables map[string]string

// source returns a source as YAML. It shows no more of a URL than the log does, since paths hold tokens too.
func (v variables) source(source string, where location.Location) string {
	if where.Kind == location.File {
		if path := absolute(where.Path); secret.Path(path) == path {
			return v.path("SOURCE", path)
		}
	} else if where.String() == source && secret.Hide(source) == source {
		return v.path("SOURCE", source)
	}
	return v.hide("SOURCE", source, "it may hold a password or a token")
}

var plainPath = regexp.MustCompile(`^/[\w./-]*$`)

// path returns YAML that a config reads as just this text.
func (v variables) path(name, text string) string {
	switch {
	case plainPath.MatchString(text):
		return text
	case !utf8.ValidString(text):
		return v.hide(name, text, "its name is not UTF-8")
	}
	return strconv.Quote(strings.ReplaceAll(text, "${", "$${")) // YAML has all of Go's escapes
}

func (v variables) hide(name, value, why string) string {
	v[name] = value
	return fmt.Sprintf("${%s}  # set %[1]s to your --%s, which is left out because %s", name, strings.ToLower(name), why)
}

// assignments are for the start of a shell's command.
func (v variables) assignments() (text string) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		text += name + "='…' "
	}
	return text
}

// set puts them in the environment, until restore is called.
func (v variables) set() (restore func()) {
	before := map[string]string{}
	for name, value := range v {
		if old, found := os.LookupEnv(name); found {
			before[name] = old
		}
		_ = os.Setenv(name, value) // an argument has no NUL
	}
	return func() {
		for name := range v {
			os.Unsetenv(name)
		}
		for name, old := range before {
			_ = os.Setenv(name, old)
		}
	}
}

// absolute returns a path that holds wherever the config is saved.
func absolute(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") { // as in --model=~/a.onnx
		path = home + path[1:]
	}
	// After a link, .. is not the folder that the text names.
	if up := strings.LastIndex(path, "../"); up >= 0 {
		folder := path[:up+2]
		if !filepath.IsAbs(folder) {
			current, _ := os.Getwd()
			folder = current + "/" + folder
		}
		if resolved, err := filepath.EvalSymlinks(folder); err == nil {
			path = resolved + path[up+2:]
		}
	}
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}
