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
		if library := libraryIn(filepath.Join(site, "onnxruntime", "capi")); filepath.IsAbs(library) {
			return library, checkWriters(site, library)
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

// checkWriters refuses a library that can be changed by someone who could not run code as this user anyway.
func checkWriters(site, library string) error {
	const byGroup, byAnyone = 0o020, 0o002
	self, err := os.Executable()
	if err != nil {
		return err
	}
	alreadyRun := []string{self}
	if strings.HasSuffix(site, "-packages") { // Python ran this folder's .pth files before it started this program
		alreadyRun = append(alreadyRun, site)
	}
	trusted, isShared := []int{0, os.Geteuid()}, false
	for _, path := range alreadyRun {
		info, err := os.Stat(path)
		if err != nil || info.Mode()&byAnyone != 0 {
			return err
		}
		trusted = append(trusted, ownerOf(info))
		isShared = info.IsDir() && info.Mode()&byGroup != 0 // each of the group owns the packages that they install
	}
	capi := filepath.Dir(library)
	for _, path := range []string{site, filepath.Dir(capi), capi, library} {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		if info.Mode()&byAnyone != 0 || !isShared && !slices.Contains(trusted, ownerOf(info)) {
			return fmt.Errorf("another user can change %s, so the one there is not loaded", path)
		}
	}
	return nil
}

func ownerOf(file fs.FileInfo) int { return int(file.Sys().(*syscall.Stat_t).Uid) }
