package main

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/streamd-io/streamd/internal/typo"
)

// explainUsage puts a mistake in the command line into our words. Kong's quote the arguments, which may hold a secret.
func explainUsage(err error, parser *kong.Kong) string {
	command := parser.Model.Node
	if failure, is := errors.AsType[*kong.ParseError](err); is && failure.Context != nil &&
		failure.Context.Selected() != nil {
		command = failure.Context.Selected()
	}
	var flags, commands []string
	theirs := err.Error()
	for _, flag := range slices.Concat(command.AllFlags(false)...) {
		name := "--" + flag.Name
		flags = append(flags, name)
		if strings.HasPrefix(theirs, name+":") || strings.HasPrefix(theirs, name+" ") {
			return name + " " + whatItTakes(flag)
		}
	}
	for _, child := range command.Children {
		commands = append(commands, child.Name)
	}
	if rest, is := strings.CutPrefix(theirs, "unknown flag "); is {
		written, _, _ := strings.Cut(rest, ",")
		return "unknown flag; " + typo.Suggest(written, flags)
	}
	rest, isUnexpected := strings.CutPrefix(theirs, "unexpected argument ")
	switch {
	case isUnexpected && commands != nil:
		written, _, _ := strings.Cut(rest, ",")
		return "unknown command; " + typo.Suggest(written, commands)
	case isUnexpected:
		return "there are too many arguments; quote one that holds a space or a *"
	case slices.ContainsFunc(ofWhatIsMissing, func(start string) bool { return strings.HasPrefix(theirs, start) }):
		return theirs
	default:
		return "the command line cannot be read"
	}
}

// ofWhatIsMissing are the starts of the errors that name only our own commands, flags and arguments.
var ofWhatIsMissing = []string{"missing flags: ", "missing positional arguments ", "expected one of ", `expected "`}

func whatItTakes(flag *kong.Flag) string {
	switch {
	case flag.IsBool():
		return "takes no value"
	case flag.Enum != "":
		return "takes one of " + strings.ReplaceAll(strings.Trim(flag.Enum, ","), ",", ", ")
	case flag.Target.Type() == reflect.TypeFor[*int]() || flag.Target.CanUint():
		return "takes a whole number, as in " + flag.Summary()
	default:
		return "takes a value, as in " + flag.Summary()
	}
}
