package catalog

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamd-io/streamd/dataset/storage"
)

var (
	templatePart = regexp.MustCompile(`\{\{|\}\}|\{([^{}:]+)(?::([^{}]*))?\}|[{}]|[^{}]+`)
	numberFormat = regexp.MustCompile(`^(0\d{1,2})?(d|\.\df)$`)
	integer      = regexp.MustCompile(`^(-?\d+)(?:[.,]0+)?$`)
)

// template makes a value from the cells of a row. A column's name alone is a template of one field.
type template []field

// field is a column, or with no name a fixed text.
type field struct {
	text, name, format string
	column             int
}

// CheckTemplate says what is wrong with a column's name or a template, without repeating it.
func CheckTemplate(text string) error {
	_, err := parseTemplate(text)
	return err
}

func parseTemplate(text string) (t template, err error) {
	switch {
	case text == "" || text == none:
		return nil, nil
	case len(text) > maxURLBytes:
		return nil, fmt.Errorf("is longer than %d bytes", maxURLBytes)
	case !strings.ContainsAny(text, "{}"):
		return template{{name: text}}, nil
	}
	for _, match := range templatePart.FindAllStringSubmatch(text, -1) {
		part, name, format := match[0], match[1], strings.TrimSuffix(match[2], "s")
		switch {
		case part == "{" || part == "}":
			return nil, errors.New("has a brace that is empty or not paired; write {column}, or {{ for a plain brace")
		case format != "" && !numberFormat.MatchString(format):
			return nil, errors.New("has an unknown format; write {column}, {column:06d} or {column:.2f}")
		case name != "":
			t = append(t, field{name: name, format: format})
		case part == "{{" || part == "}}":
			t = append(t, field{text: part[:1]})
		default:
			t = append(t, field{text: part})
		}
	}
	return t, nil
}

func columnTemplate(column int) template {
	return template{{name: strconv.Itoa(column + 1), column: column}}
}

// column returns the one that the template gives unchanged, or -1.
func (t template) column() int {
	if len(t) == 1 && t[0].name != "" && t[0].format == "" {
		return t[0].column
	}
	return -1
}

func (t template) uses(column int) bool {
	for _, f := range t {
		if f.name != "" && f.column == column {
			return true
		}
	}
	return false
}

// hides reports whether a column goes into a URL's login or query, where secrets are.
func (t template) hides(column int) bool {
	for i, f := range t {
		isInQuery := slices.ContainsFunc(t[:i], func(f field) bool { return strings.Contains(f.text, "?") })
		isInLogin := slices.ContainsFunc(t[i:], func(f field) bool { return strings.Contains(f.text, "@") })
		if f.name != "" && f.column == column && (isInQuery || isInLogin && storage.IsWeb(t[0].text)) {
			return true
		}
	}
	return false
}

// fill returns nothing if a cell that it needs is empty. It stops once the value is too long for any use.
func (t template) fill(r row) (string, error) {
	value := ""
	for _, f := range t {
		text := f.text
		if f.name != "" {
			text = strings.TrimFunc(r.cell(f.column), isBlank)
		}
		if text == "" {
			return "", nil
		}
		text, err := formatNumber(text, f.format)
		if err != nil {
			return "", fmt.Errorf("needs a number for :%s, and %s %w", f.format, quote(r.cell(f.column)), err)
		}
		if value += text; len(value) > maxURLBytes {
			break
		}
	}
	return value, nil
}

func formatNumber(text, format string) (string, error) {
	switch {
	case format == "":
		return text, nil
	case strings.HasSuffix(format, "d"):
		n, err := strconv.Atoi(integer.ReplaceAllString(text, "$1"))
		if err != nil {
			return "", errors.New("is not a whole one")
		}
		return fmt.Sprintf("%"+format, n), nil
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return "", errors.New("is not one")
	}
	return fmt.Sprintf("%"+format, n), nil
}
