package main

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	loaded = regexp.MustCompile(`(?m)^\t(\S+) => (.+?)(?: \(0x[0-9a-f]+\))?$`)
	// glibc and the NVIDIA driver have to be the host's own.
	ofTheHost = regexp.MustCompile(`^(lib(c|m|mvec|dl|rt|pthread|resolv|util|cuda)\.so\.|(/.*/)?ld-linux)`)
)

// needs are what programs load, as paths within the prefix.
type needs struct {
	libraries []string
	standIns  map[string]unusedLibrary // what only these would load is not needed at all
	imports   []elf.ImportedSymbol     // of the programs and the libraries, each once
}

// findNeeds follows the programs' links as far as the unused libraries that are not of the kept group.
func findNeeds(prefix string, programs []string, kept string) (needs, error) {
	paths, err := locateLibraries(prefix, programs)
	if err != nil {
		return needs{}, err
	}
	n := needs{standIns: map[string]unusedLibrary{}}
	for queue := slices.Clone(programs); len(queue) > 0; queue = queue[1:] {
		names, imports, err := linksOf(queue[0])
		if err != nil {
			return needs{}, err
		}
		n.imports = append(n.imports, imports...)
		for _, name := range slices.DeleteFunc(names, ofTheHost.MatchString) {
			if unused, is := findUnused(name, kept); is {
				n.standIns[paths[name]] = unused
			} else if !slices.Contains(n.libraries, paths[name]) {
				n.libraries = append(n.libraries, paths[name])
				queue = append(queue, filepath.Join(prefix, paths[name]))
			}
		}
	}
	slices.SortFunc(n.imports, func(a, b elf.ImportedSymbol) int { return strings.Compare(a.Name, b.Name) })
	n.imports = slices.CompactFunc(n.imports, func(a, b elf.ImportedSymbol) bool { return a.Name == b.Name })
	return n, nil
}

func linksOf(path string) (libraries []string, imports []elf.ImportedSymbol, err error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	if libraries, err = file.ImportedLibraries(); err != nil {
		return nil, nil, err
	}
	imports, err = file.ImportedSymbols()
	return libraries, imports, err
}

// locateLibraries returns where within the prefix the loader finds each library, by its name.
func locateLibraries(prefix string, programs []string) (map[string]string, error) {
	listing, err := output("ldd", programs...)
	if err != nil {
		return nil, err
	}
	paths := map[string]string{}
	for _, line := range loaded.FindAllStringSubmatch(listing, -1) {
		name, path := line[1], line[2]
		if ofTheHost.MatchString(name) {
			continue
		}
		folder, _ := filepath.EvalSymlinks(filepath.Dir(path))
		library, err := filepath.Rel(prefix, filepath.Join(folder, name))
		if err != nil || !filepath.IsLocal(library) {
			return nil, fmt.Errorf("%s (%s) is not from %s, so another machine may lack it", name, path, prefix)
		}
		paths[name] = library
	}
	return paths, nil
}
