package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
)

var (
	loaded = regexp.MustCompile(`(?m)^\t(\S+) => (.+?)(?: \(0x[0-9a-f]+\))?$`)
	// glibc and the NVIDIA driver have to be the host's own.
	ofTheHost = regexp.MustCompile(`^(lib(c|m|mvec|dl|rt|pthread|resolv|util|cuda)\.so\.|(/.*/)?ld-linux)`)
)

// findLibraries returns what the programs load, as paths within the prefix.
func findLibraries(prefix string, programs []string) (libraries []string, err error) {
	listing, err := output("ldd", programs...)
	if err != nil {
		return nil, err
	}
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
		libraries = append(libraries, library)
	}
	slices.Sort(libraries)
	return slices.Compact(libraries), nil
}
