package strict

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/streamd-io/streamd/internal/secret"
	"github.com/streamd-io/streamd/internal/typo"
)

// constant is a text in our source. Other packages cannot name the type, so they can only pass a constant.
type constant string

// Own marks a text as the program's own, such as a key that it declares. Never convert what a user wrote.
type Own string

// Errorf records a mistake at n. One slip can put a password anywhere in a document, so a message points at the
// user's text and never repeats it: of the arguments, only numbers, Own texts and errors are shown.
// An error loses what it has in double quotes, and the part of its path that does not exist.
func (n Node) Errorf(format constant, args ...any) {
	shown := make([]any, len(args))
	for i, arg := range args {
		shown[i] = show(arg)
	}
	n.document.add(n.yaml.Line, n.yaml.Column, fmt.Sprintf(string(format), shown...))
}

var quoted = regexp.MustCompile(`"(\\.|[^"\\])*"`)

func show(arg any) any {
	switch arg := arg.(type) {
	case Own:
		return arg
	case error:
		return quoted.ReplaceAllString(secret.HidePath(arg).Error(), secret.Mask)
	}
	if value := reflect.ValueOf(arg); value.CanInt() || value.CanUint() || value.CanFloat() {
		return arg
	}
	return secret.Mask
}

// Nearest suggests one of the names that the user has chosen, if it is nearly the wrong text and so was written twice.
// It lists no others, since a slip can make a name of a secret.
func Nearest(wrong string, names []string, otherwise Own) Own {
	isNear := func(name string) bool { return max(len(name)-len(wrong), len(wrong)-len(name)) <= 2 }
	var near []string
	for _, name := range names {
		if isNear(name) && !strings.ContainsAny(name, ":/@=") {
			near = append(near, name)
		}
	}
	return Own(typo.Nearest(wrong, near, string(otherwise)))
}
