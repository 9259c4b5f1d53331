package onnx

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	libraryVariable = "STREAMD_ONNXRUNTIME"
	// The wheel's command lists the folders of its Python environment here.
	sitesVariable = "STREAMD_SITE_PACKAGES"
	// The loader finds this beside FFmpeg, or else on the system.
	usualLibrary = "libonnxruntime.so.1"
)

var errNotInstalled = errors.New("this Python environment has none")

// locateLibrary returns what to ask the loader for. Only the user's own word can lead to the working folder.
func locateLibrary() (string, error) {
	if named := os.Getenv(libraryVariable); named != "" {
		if library := libraryIn(named); library != "" {
			return filepath.Abs(library)
		}
		return named, nil
	}
	sites := filepath.SplitList(os.Getenv(sitesVariable))
	if len(sites) == 0 {
		return usualLibrary, nil
	}
	for _, site := range sites {
		capi := filepath.Join(site, "onnxruntime", "capi")
		if library := libraryIn(capi); library != "" && filepath.IsAbs(library) {
			return library, checkWriters(site, filepath.Dir(capi), capi, library)
		}
	}
	return "", errNotInstalled
}

// libraryIn returns the library in a folder, if it has one. Python's package puts the version in the file's name.
// If one package has overwritten another, both files are there, and the later one goes with the providers.
func libraryIn(folder string) (library string) {
	entries, _ := os.ReadDir(folder)
	var latest fs.FileInfo
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || !strings.HasPrefix(entry.Name(), "libonnxruntime.so") {
			continue
		}
		if latest == nil || info.ModTime().After(latest.ModTime()) {
			latest, library = info, filepath.Join(folder, entry.Name())
		}
	}
	return library
}

// checkWriters refuses files and folders that can be changed by someone who could not change this program anyway.
func checkWriters(paths ...string) error {
	const byAnyone = 0o002
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.Stat(self)
	if err != nil || program.Mode()&byAnyone != 0 {
		return err
	}
	trusted := []int{0, os.Geteuid(), ownerOf(program)}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		if info.Mode()&byAnyone != 0 || !slices.Contains(trusted, ownerOf(info)) {
			return fmt.Errorf("another user can change %s, so the one there is not loaded", path)
		}
	}
	return nil
}

func ownerOf(file fs.FileInfo) int { return int(file.Sys().(*syscall.Stat_t).Uid) }
