package strict

import (
	"errors"
	"math"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/streamd-io/streamd/internal/textfile"
	"github.com/streamd-io/streamd/internal/typo"
)

var variable = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(:-[^}]*)?\}|\$\{`)

// Text returns the single value of a key with ${VAR} and ${VAR:-default} replaced, and $${ made ${.
func (n Node) Text(key Own) (text string, ok bool) {
	if !n.IsScalar() {
		n.Errorf("%s takes a single value, found %s", key, n.kind())
		return "", false
	}
	if n.IsNull() {
		n.Errorf("%s needs a value", key)
		return "", false
	}
	if !n.Spend(len(n.yaml.Value) / bytesAUnit) {
		return "", false
	}
	before := n.document.added
	text = variable.ReplaceAllStringFunc(n.yaml.Value, func(reference string) string {
		parts := variable.FindStringSubmatch(reference)
		name, fallback := parts[1], parts[2]
		value, set := os.LookupEnv(name)
		switch {
		case !n.Spend(len(value) / bytesAUnit):
			return ""
		case reference == "$${":
			return "${"
		case name == "":
			n.Errorf("a variable is written ${NAME} or ${NAME:-default}; for a plain ${ write $${")
		case strings.Contains(fallback, "${"):
			n.Errorf("the default of a variable cannot be another variable")
		case value == "" && fallback != "":
			return strings.TrimPrefix(fallback, ":-")
		case !set:
			n.unsetVariable(name)
		}
		return value
	})
	return text, n.document.added == before
}

var usualVariable = regexp.MustCompile(`^[A-Z]+$|^[A-Z][A-Z0-9]*(_[A-Z0-9]+)+$`)

// unsetVariable names only one like CAMERA_PASSWORD, since people also put the password itself between the braces.
func (n Node) unsetVariable(name string) {
	if usualVariable.MatchString(name) {
		n.Errorf("the environment variable %s is not set; set it, or write ${%[1]s:-default}", Own(name))
	} else {
		n.Errorf("an environment variable in this value is not set; set it, or for a plain ${ write $${")
	}
}

// Bool returns the value of a key that is true or false.
func (n Node) Bool(key Own) (value bool) {
	n.decodeScalar(&Key{Name: string(key)}, reflect.ValueOf(&value).Elem())
	return value
}

// decodeScalar goes by the field's type, not YAML's, so "640" is a number and 007 a password.
func (n Node) decodeScalar(key *Key, into reflect.Value) {
	name := Own(key.Name)
	text, ok := n.Text(name)
	if !ok {
		return
	}
	switch into.Kind() {
	case reflect.Bool:
		word := slices.Index([]string{"false", "true", "no", "yes", "off", "on"}, strings.ToLower(text))
		if word < 0 {
			n.Errorf("%s must be true or false", name)
		}
		into.SetBool(word%2 == 1)
	case reflect.Int64: // a time.Duration
		duration, err := time.ParseDuration(text)
		if err != nil {
			n.Errorf("%s must be a time with its unit, such as 5s or 500ms", name)
		} else if duration <= 0 {
			n.Errorf("%s must be more than 0s", name)
		}
		into.SetInt(int64(duration))
	case reflect.Int:
		if number, ok := n.number(key, text); ok {
			if number != math.Trunc(number) {
				n.Errorf("%s must be a whole number", name)
			}
			into.SetInt(int64(number))
		}
	case reflect.Float64:
		number, _ := n.number(key, text)
		into.SetFloat(number)
	default:
		if len(key.choices) > 0 && !slices.Contains(key.choices, text) {
			n.Errorf("%s cannot have this value; %s", name, Own(typo.Suggest(text, key.choices)))
		}
		if key.isFile {
			n.checkFile(name, text)
		}
		into.SetString(text)
	}
}

// checkFile leaves a missing file to its reader, since a config may be checked on a host that lacks the secrets.
func (n Node) checkFile(key Own, path string) {
	if err := textfile.Check(n.Resolve(path)); errors.Is(err, textfile.ErrNotRegular) {
		n.Errorf("%s: %v", key, err)
	}
}

func (n Node) number(key *Key, text string) (float64, bool) {
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		n.Errorf("%s must be a number such as 5 or 0.5", Own(key.Name))
		return 0, false
	}
	if key.limits != nil && (number < key.limits[0] || number > key.limits[1]) {
		n.Errorf("%s must be from %s", Own(key.Name), Own(key.limitsText()))
		return 0, false
	}
	return number, true
}
