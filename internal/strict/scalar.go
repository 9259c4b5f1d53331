package strict

import (
	"math"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/streamd-io/streamd/internal/typo"
)

var variable = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(:-[^}]*)?\}|\$\{`)

// Text returns the single value of a key with ${VAR} and ${VAR:-default} replaced, and $${ made ${.
func (n Node) Text(key string) (text string, ok bool) {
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
	before := n.report.added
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
			n.Errorf("the environment variable %s is not set; set it, or write ${%s:-default}", name, name)
		}
		return value
	})
	return text, n.report.added == before
}

// Bool returns the value of a key that is true or false.
func (n Node) Bool(key string) (value bool) {
	n.decodeScalar(&Key{Name: key}, reflect.ValueOf(&value).Elem())
	return value
}

// decodeScalar goes by the field's type, not YAML's, so "640" is a number and 007 a password.
// Its messages quote the value as written, which keeps the environment's secrets out of them.
func (n Node) decodeScalar(key *Key, into reflect.Value) {
	text, ok := n.Text(key.Name)
	if !ok {
		return
	}
	switch into.Kind() {
	case reflect.Bool:
		word := slices.Index([]string{"false", "true", "no", "yes", "off", "on"}, strings.ToLower(text))
		if word < 0 {
			n.Errorf("%s must be true or false, not %q", key.Name, n.Name())
		}
		into.SetBool(word%2 == 1)
	case reflect.Int64: // a time.Duration
		duration, err := time.ParseDuration(text)
		if err != nil {
			n.Errorf("%s must be a time with its unit, such as 5s or 500ms, not %q", key.Name, n.Name())
		} else if duration <= 0 {
			n.Errorf("%s must be more than 0s, not %q", key.Name, n.Name())
		}
		into.SetInt(int64(duration))
	case reflect.Int:
		if number, ok := n.number(key, text); ok {
			if number != math.Trunc(number) {
				n.Errorf("%s must be a whole number, not %s", key.Name, n.Name())
			}
			into.SetInt(int64(number))
		}
	case reflect.Float64:
		number, _ := n.number(key, text)
		into.SetFloat(number)
	default:
		if len(key.choices) > 0 && !slices.Contains(key.choices, text) {
			n.Errorf("%s cannot be %q; %s", key.Name, n.Name(), typo.Suggest(text, key.choices))
		}
		into.SetString(text)
	}
}

func (n Node) number(key *Key, text string) (float64, bool) {
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		n.Errorf("%s must be a number such as 5 or 0.5, not %q", key.Name, n.Name())
		return 0, false
	}
	if key.limits != nil && (number < key.limits[0] || number > key.limits[1]) {
		n.Errorf("%s must be from %s, not %s", key.Name, key.limitsText(), n.Name())
		return 0, false
	}
	return number, true
}
