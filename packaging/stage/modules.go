package main

import (
	"debug/buildinfo"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|unlicense|copying|notice|patents)(-\w+)?(\.md|\.txt)?$`)

// goParts returns the standard library and the modules that are linked into the programs.
func goParts(programs []string) ([]part, error) {
	root, err := output("go", "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	standard := part{folder: "go/std", licences: filesIn(filepath.Join(root, "src", "vendor"), licenceName)}
	// Distributions move Go's own file away, but the modules that it vendors carry the same text.
	if own := filepath.Join(root, "LICENSE"); exists(own) {
		standard.licences["LICENSE"] = own
	}
	linked := map[string]bool{}
	for _, program := range programs {
		build, err := buildinfo.ReadFile(program)
		if err != nil {
			return nil, err
		}
		standard.about = build.GoVersion
		for _, module := range build.Deps {
			linked[module.Path] = true
		}
		tested, err := testModules(build)
		if err != nil {
			return nil, err
		}
		for _, module := range tested {
			linked[module] = true
		}
	}
	list := []string{"list", "-m", "-f", "{{.Path}} {{.Version}} {{.Dir}}"}
	listing, err := output("go", append(list, slices.Sorted(maps.Keys(linked))...)...)
	if err != nil {
		return nil, err
	}
	parts := []part{standard}
	for line := range strings.SplitSeq(listing, "\n") {
		path, rest, _ := strings.Cut(line, " ")
		version, folder, _ := strings.Cut(rest, " ")
		licences := filesIn(folder, licenceName)
		maps.Copy(licences, fontLicences(path, folder))
		parts = append(parts, part{folder: "go/" + path, about: version, licences: licences})
	}
	return parts, nil
}

// fontLicences returns the terms of a module's fonts, which its LICENSE does not have.
func fontLicences(module, folder string) map[string]string {
	switch module {
	case "golang.org/x/image":
		return map[string]string{"Go-fonts.txt": filepath.Join(folder, "font/gofont/ttfs/README")}
	case "github.com/hajimehoshi/bitmapfont/v3":
		return map[string]string{"README.md": filepath.Join(folder, "README.md"), "OFL.txt": texts + "OFL.txt"}
	default:
		return nil
	}
}

// testModules returns the modules of a test binary, which does not record them as a program does.
func testModules(build *buildinfo.BuildInfo) ([]string, error) {
	tested, isTest := strings.CutSuffix(build.Path, ".test")
	if !isTest {
		return nil, nil
	}
	list := []string{"list", "-test", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}"}
	for _, setting := range build.Settings {
		if setting.Key == "-tags" {
			list = append(list, "-tags", setting.Value)
		}
	}
	listing, err := output("go", append(list, tested)...)
	return strings.Fields(listing), err
}
