package strict

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// These come with text that is copied from a web page, a chat, a word processor or a program.
const (
	pastedSpace = "there is a no-break space or an invisible character here; type a plain space instead"
	pastedQuote = `typographic quotes are not YAML's; type " or ' instead`
	slashedNote = "a comment starts with #, not with //"
	pastedFence = "this is a Markdown fence; remove the lines that start with ```"

	oddSpace = `[\x{a0}\x{2000}-\x{200b}\x{202f}\x{2060}\x{3000}]`
	oddQuote = `[“”„‘’«]`
)

var (
	strayOddSpace   = regexp.MustCompile(`(^-?|:)` + oddSpace + `|` + oddSpace + `($|#)`)
	leadingOddQuote = regexp.MustCompile(`^` + oddQuote)
	unquotedSpace   = regexp.MustCompile(`(?m)^[^#"'\n]*?(` + oddSpace + `)`)
	quotedOddly     = regexp.MustCompile(`[:,\[{-] *` + oddQuote)
	slashComment    = regexp.MustCompile(`(?m)^\s*//`)
	fence           = regexp.MustCompile("^ *```")
)

// findMisreadings reports what YAML accepts, though not as it was meant.
func (n Node) findMisreadings() {
	plain := n.IsScalar() && n.yaml.Style == 0
	switch {
	case n.yaml.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.yaml.Tag, "!!"):
		n.Errorf("YAML takes ! for the start of a tag; put the value in quotes")
	case plain && strayOddSpace.MatchString(n.yaml.Value):
		n.Errorf(pastedSpace)
	case plain && leadingOddQuote.MatchString(n.yaml.Value):
		n.Errorf(pastedQuote)
	case plain && strings.HasPrefix(n.yaml.Value, "// "):
		n.Errorf(slashedNote)
	}
	for _, child := range n.yaml.Content {
		Node{child, n.document}.findMisreadings()
	}
}

// syntaxMistakes puts what the YAML library says into our words, because its own may quote the text.
var syntaxMistakes = []struct{ theirs, ours string }{
	{"mapping values are not allowed", "a key cannot start here"},
	{"expected key", "a key is expected here"},
	{"expected ':'", "a key lacks its colon, or the space after it"},
	{"expected ',' or '}'", "a comma or a } is expected here"},
	{"expected ',' or ']'", "a comma or a ] is expected here"},
	{"expected '-'", "a list item is expected here"},
	{"cannot start any token", "a value cannot start with this character"},
	{"unexpected end of stream", "a quote is not closed"},
	{"escape", `a backslash in " " starts an escape; use ' ' instead`},
	{"hexdecimal", `a backslash in " " starts an escape; use ' ' instead`},
	{"tab character", "a tab stands in the indentation"},
}

// noticedLate are the mistakes that the library reports at the next key or the file's end, and not where they start.
var noticedLate = regexp.MustCompile(`expected ':'|unexpected end of stream`)

func reword(theirs string) string {
	for _, known := range syntaxMistakes {
		if strings.Contains(theirs, known.theirs) {
			return known.ours
		}
	}
	return notYAML
}

// explain returns the place and the likely cause of a syntax error.
func explain(err error, text []byte) (line, column int, cause string) {
	syntax, is := errors.AsType[*yaml.LoadError](err)
	if !is {
		return 1, 1, notYAML
	}
	mark := syntax.Mark
	if noticedLate.MatchString(syntax.Message) && syntax.ContextMark.Line > 0 {
		mark = syntax.ContextMark
	}
	line, column, cause = mark.Line, mark.Column, reword(syntax.Message)
	lines := slices.Collect(bytes.Lines(text))
	switch {
	case syntax.Message == errTooDeep.Error():
		return line, column, errTooDeep.Error()
	case strings.HasPrefix(syntax.Message, "unknown anchor"):
		return line, column, "no anchor of this name is defined above; quote a value that starts with *"
	case line == 0: // an encoding error has only an offset
		line, column = placeOf(text, min(max(syntax.Mark.Index, 0), len(text)))
		return line, column, "this is a control character or is not UTF-8; save the file as UTF-8 text"
	case line > len(lines):
		return line, column, cause + usualCauses
	case fence.Match(lines[line-1]):
		return line, column, pastedFence
	}
	if found := slashComment.FindIndex(bytes.Join(lines[:line], nil)); found != nil {
		line, column = placeOf(text, found[1]-len("//"))
		return line, column, slashedNote
	}
	// The parser often notices such a space only some lines later.
	if found := unquotedSpace.FindSubmatchIndex(bytes.Join(lines[:line], nil)); found != nil {
		line, column = placeOf(text, found[2])
		return line, column, pastedSpace
	}
	return line, column, cause + hint(lines[line-1])
}

const (
	notYAML     = "this is not valid YAML"
	usualCauses = "; check the indentation, and quote values that hold : # { [ or start with @ * & %"
)

func hint(line []byte) string {
	switch {
	case bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
		return "; indent with spaces, not tabs"
	case quotedOddly.Match(line):
		return "; " + pastedQuote
	case bytes.Contains(line, []byte("${")):
		return "; inside { } or [ ], put ${VAR} in quotes"
	default:
		return usualCauses
	}
}

func placeOf(text []byte, offset int) (line, column int) {
	before := text[:offset]
	return bytes.Count(before, []byte("\n")) + 1, offset - bytes.LastIndexByte(before, '\n')
}
