// Command stage lays programs out in a folder that can be moved to another machine: bin/, lib/ with all that they load
// from a conda environment, and licenses/. It runs in the root of the checkout.
//
//	stage [-library FILE] [-keep GROUP] PREFIX FOLDER PROGRAM...
//
// The library is one that the programs load at run time, in the lib/ of another conda environment. The libraries in
// unused.go are replaced by stand-ins, except for those of the group to keep.
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

func main() {
	library := flag.String("library", "", "one more library, which needs only those that the programs do")
	kept := flag.String("keep", "", "a group of unused libraries to keep: "+encoders+" or "+svg)
	flag.Parse()
	if err := run(flag.Args(), *library, *kept); err != nil {
		fmt.Fprintln(os.Stderr, "stage:", err)
		os.Exit(1) //nolint:forbidigo // this is a main package
	}
}

func run(args []string, library, kept string) error {
	if len(args) < 3 {
		return errors.New("usage: stage [-library FILE] [-keep GROUP] PREFIX FOLDER PROGRAM [PROGRAM ...]")
	}
	prefix, err := filepath.EvalSymlinks(args[0])
	if err != nil {
		return err
	}
	folder, programs := args[1], args[2:]
	needed, err := findNeeds(prefix, programs, kept)
	if err != nil {
		return err
	}
	for _, program := range programs {
		if err := install(program, filepath.Join(folder, "bin", filepath.Base(program)), searchBeside); err != nil {
			return err
		}
	}
	for path, unused := range needed.standIns {
		if err := unused.writeStandIn(filepath.Join(prefix, path), filepath.Join(folder, path), needed.imports); err != nil {
			return err
		}
	}
	packages, err := installLibraries(prefix, folder, needed.libraries...)
	if err != nil {
		return err
	}
	if library != "" {
		more, err := installLibraries(filepath.Dir(filepath.Dir(library)), folder, "lib/"+filepath.Base(library))
		if err != nil {
			return err
		}
		packages = append(packages, more...)
	}
	modules, err := goParts(programs)
	if err != nil {
		return err
	}
	return writeLicences(folder, append(packages, modules...), slices.Sorted(maps.Keys(needed.standIns)))
}

// installLibraries returns the packages that they came in.
func installLibraries(prefix, folder string, libraries ...string) ([]part, error) {
	forget := func(library []byte) error { return forgetPrefix(library, prefix) }
	for _, library := range libraries {
		if err := install(filepath.Join(prefix, library), filepath.Join(folder, library), forget); err != nil {
			return nil, err
		}
	}
	return condaParts(prefix, libraries)
}

// install writes a stripped and edited copy of a program or library.
func install(from, to string, edit func([]byte) error) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	if _, err := output("strip", "--strip-unneeded", "-o", to, from); err != nil {
		return err
	}
	content, err := os.ReadFile(to)
	if err != nil {
		return err
	}
	if err := edit(content); err != nil {
		return fmt.Errorf("%s: %w", from, err)
	}
	return errors.Join(os.Chmod(to, 0o755), os.WriteFile(to, content, 0o755))
}

func output(name string, args ...string) (string, error) {
	command := exec.Command(name, args...)
	command.Env = append(os.Environ(), "LD_LIBRARY_PATH=", "LD_PRELOAD=")
	command.Stderr = os.Stderr
	text, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", name, strings.Join(args, " "), err)
	}
	return strings.TrimSpace(string(text)), nil
}
