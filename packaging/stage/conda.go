package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// condaPackage is a file in conda-meta/.
type condaPackage struct {
	Name, Version, Build, License string
	Files                         []string
	Unpacked                      string `json:"extracted_package_dir"` // in conda's cache, which alone has info/
}

var copyleft = regexp.MustCompile(`GPL|MPL`)

// condaParts returns the packages that the libraries came in.
func condaParts(prefix string, libraries []string) (parts []part, err error) {
	installed, err := readPackages(prefix)
	if err != nil {
		return nil, err
	}
	unclaimed := slices.Clone(libraries)
	for _, p := range installed {
		before := len(unclaimed)
		unclaimed = slices.DeleteFunc(unclaimed, func(library string) bool { return slices.Contains(p.Files, library) })
		if len(unclaimed) == before {
			continue
		}
		if !exists(filepath.Join(p.Unpacked, "info")) {
			const lost = "conda's cache has lost %s and its licence; remove %s, and make installs it again"
			return nil, fmt.Errorf(lost, p.Name, prefix)
		}
		files := p.licences(prefix)
		for _, sibling := range installed { // a project that is split into packages may put its licence in only one
			if len(files) == 0 && sibling.Version == p.Version && sibling.License == p.License {
				files = sibling.licences(prefix)
			}
		}
		if files["COPYING.LGPLv3"] != "" { // it only adds to the GPL, and asks for a copy of that
			files["COPYING.GPLv3"] = texts + "COPYING.GPLv3"
		}
		if p.Name == "aom" || p.Name == "dav1d" { // AV1's patents are licensed only to those who pass this on
			files["PATENTS"] = texts + "AOM-PATENTS"
		}
		about := fmt.Sprintf("%s, build %s: %s", p.Version, p.Build, p.License)
		found := part{folder: "native/" + p.Name, about: about, licences: files}
		if copyleft.MatchString(p.License) {
			found.recipe = filepath.Join(p.Unpacked, "info", "recipe")
		}
		parts = append(parts, found)
	}
	if len(unclaimed) > 0 {
		return nil, fmt.Errorf("no conda package has %s", strings.Join(unclaimed, ", "))
	}
	return parts, nil
}

func readPackages(prefix string) (installed []condaPackage, err error) {
	records := filesIn(filepath.Join(prefix, "conda-meta"), regexp.MustCompile(`\.json$`))
	for _, name := range slices.Sorted(maps.Keys(records)) {
		text, err := os.ReadFile(records[name])
		if err != nil {
			return nil, err
		}
		var p condaPackage
		if err := json.Unmarshal(text, &p); err != nil {
			return nil, fmt.Errorf("%s: %w", records[name], err)
		}
		installed = append(installed, p)
	}
	return installed, nil
}

func (p condaPackage) licences(prefix string) map[string]string {
	files := filesIn(filepath.Join(p.Unpacked, "info", "licenses"), anyName)
	for _, file := range p.Files {
		if name, ok := strings.CutPrefix(file, "share/licenses/"); ok {
			files[name] = filepath.Join(prefix, file)
		}
	}
	return files
}
