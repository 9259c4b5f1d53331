package main

import (
	"cmp"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The daemon knows the message by its first words, and gives it as the reason why a source fails.
const standInStart = `
void av_log(void *object, int level, const char *format, ...);
enum { AV_LOG_ERROR = 16 };
#define EXPLAIN av_log(0, AV_LOG_ERROR, "this build of streamd leaves out %s\n")
`

// writeStandIn compiles a library that the loader takes for the real one. It has those of the imports that that has.
func (u unusedLibrary) writeStandIn(original, to string, imports []elf.ImportedSymbol) error {
	exports, err := exportsOf(original)
	if err != nil {
		return err
	}
	imports = slices.DeleteFunc(slices.Clone(imports), func(s elf.ImportedSymbol) bool { return !exports[s.Name] })
	folder, err := os.MkdirTemp("", "stand-in")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	source, versions := filepath.Join(folder, "source.c"), filepath.Join(folder, "versions")
	err = cmp.Or(
		os.WriteFile(source, []byte(u.source(imports)), 0o644),
		os.WriteFile(versions, []byte(versionScript(imports)), 0o644),
		os.MkdirAll(filepath.Dir(to), 0o755))
	if err != nil {
		return err
	}
	_, err = output("cc", "-shared", "-fPIC", "-s", "-nostdlib", "-fno-stack-protector", "-o", to, source,
		"-Wl,-soname,"+filepath.Base(to), "-Xlinker", "--version-script="+versions)
	return err
}

func (u unusedLibrary) source(imports []elf.ImportedSymbol) string {
	text := fmt.Sprintf(standInStart, u.purpose)
	if u.group != "" { // so the daemon can tell before it calls anything
		text += fmt.Sprintf("const char streamd_leaves_out_%s = 1;\n", u.group)
	}
	for _, symbol := range imports {
		body := null
		for start, refusal := range u.refusals {
			if strings.HasPrefix(symbol.Name, start) {
				body = "EXPLAIN; " + refusal
			}
		}
		text += fmt.Sprintf("long %s(void *first, void *second, void *third) { %s }\n", symbol.Name, body)
	}
	return text
}

// versionScript gives each function the version that is asked for, or else the loader would warn at every start.
func versionScript(imports []elf.ImportedSymbol) string {
	names := map[string]string{}
	for _, symbol := range imports {
		if symbol.Version != "" {
			names[symbol.Version] += symbol.Name + "; "
		}
	}
	var nodes []string
	for version, list := range names {
		nodes = append(nodes, fmt.Sprintf("%s { global: %s};\n", version, list))
	}
	slices.Sort(nodes)
	return cmp.Or(strings.Join(nodes, ""), "{ global: *; };")
}

func exportsOf(library string) (map[string]bool, error) {
	file, err := elf.Open(library)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	exports := map[string]bool{}
	for _, symbol := range symbols {
		if symbol.Section != elf.SHN_UNDEF {
			exports[symbol.Name] = true
		}
	}
	return exports, err
}
