package catalog

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// linkedFS is a folder as a search sees it: with its links followed but their loops cut, and with no pipes or devices,
// which would block when opened. Unlike os.DirFS, it takes names that are not UTF-8.
type linkedFS struct {
	root      string
	realPaths map[string]string        // of folders, by name
	listings  map[string][]fs.DirEntry // by name
	followed  map[string]bool          // links that lie in linked folders, by their real path
}

func newLinkedFS(root string) *linkedFS {
	return &linkedFS{root, map[string]string{}, map[string][]fs.DirEntry{}, map[string]bool{}}
}

func (f *linkedFS) Open(name string) (fs.File, error) { return os.Open(f.root + "/" + name) }

// Stat takes a broken link for a file, to be reported when it is opened.
func (f *linkedFS) Stat(name string) (fs.FileInfo, error) {
	info, err := os.Stat(f.root + "/" + name)
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		info, err = os.Lstat(f.root + "/" + name)
	}
	if isAbsent(err) || err == nil && isSpecial(info.Mode()) {
		return nil, fs.ErrNotExist
	}
	return info, err
}

func (f *linkedFS) ReadDir(folder string) ([]fs.DirEntry, error) {
	if listing, ok := f.listings[folder]; ok {
		return listing, nil
	}
	entries, err := os.ReadDir(f.root + "/" + folder)
	if isAbsent(err) {
		return nil, fs.ErrNotExist
	}
	var listing []fs.DirEntry
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			entry = f.follow(folder, entry)
		}
		if entry != nil && !isSpecial(entry.Type()) {
			listing = append(listing, entry)
		}
	}
	f.listings[folder] = listing
	return listing, err
}

// follow returns what a link points to, or nil to leave it out.
// From linked folders, a link to a folder is followed only once, which ends loops and bounds the routes.
func (f *linkedFS) follow(folder string, link fs.DirEntry) fs.DirEntry {
	target, err := os.Stat(f.root + "/" + folder + "/" + link.Name())
	if err != nil {
		return link
	}
	if target.IsDir() && f.isLinked(folder) {
		path := filepath.Join(f.realPath(folder), link.Name())
		if f.followed[path] {
			return nil
		}
		f.followed[path] = true
	}
	return fs.FileInfoToDirEntry(target)
}

func (f *linkedFS) realPath(folder string) string {
	if _, ok := f.realPaths[folder]; !ok {
		f.realPaths[folder], _ = filepath.EvalSymlinks(f.root + "/" + folder) // the search has been through it
	}
	return f.realPaths[folder]
}

// isLinked reports whether the way from the root to a folder leads through a link.
func (f *linkedFS) isLinked(folder string) bool {
	return f.realPath(folder) != filepath.Join(f.realPath("."), folder)
}

func isSpecial(mode fs.FileMode) bool { return mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 }

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP) ||
		errors.Is(err, syscall.ENAMETOOLONG)
}
