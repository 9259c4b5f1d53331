package onnx

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func emptyFile(t *testing.T, path string) string {
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, nil, 0o644))
	return path
}

const inPackage = "/onnxruntime/capi/libonnxruntime.so.1.24.2"

func TestWhereTheLibraryIsLookedFor(t *testing.T) {
	root := t.TempDir()
	t.Chdir(root)
	first, second := root+"/[a] b", root+"/second"
	emptyFile(t, first+inPackage)
	emptyFile(t, second+inPackage)
	emptyFile(t, second+"/onnxruntime/capi/libonnxruntime_providers_shared.so")
	overwritten := emptyFile(t, second+"/onnxruntime/capi/libonnxruntime.so.1.25.0")
	must(t, os.Chtimes(overwritten, time.Time{}, time.Unix(1, 0)))
	// None of these is to be found unasked.
	emptyFile(t, root+inPackage)
	emptyFile(t, root+"/"+usualLibrary+"/libonnxruntime.so")

	for _, c := range []struct{ named, sites, want string }{
		{"", "", usualLibrary},
		{"", root + "/none:" + first + ":" + second, first + inPackage},
		{"", second + ":" + first, second + inPackage},
		{"", ":.:second", ""},
		{first + inPackage, second, first + inPackage},
		{first + "/onnxruntime/capi", second, first + inPackage},
		{"second/onnxruntime/capi", first, second + inPackage},
		{root + "/missing", first, root + "/missing"},
	} {
		t.Setenv(libraryVariable, c.named)
		t.Setenv(sitesVariable, c.sites)
		got, err := locateLibrary()
		if got != c.want || (err == nil) != (c.want != "") || err != nil && !errors.Is(err, errNotInstalled) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestALibraryThatOthersCanChangeIsRefused(t *testing.T) {
	t.Setenv(libraryVariable, "")
	changes := []func(string) error{func(path string) error { return os.Chmod(path, 0o777) }}
	if os.Geteuid() == 0 {
		changes = append(changes, func(path string) error { return os.Chown(path, 65534, -1) })
	}
	for _, change := range changes {
		for _, part := range []string{"", "/onnxruntime", "/onnxruntime/capi", inPackage} {
			site := t.TempDir()
			t.Setenv(sitesVariable, site)
			emptyFile(t, site+inPackage)
			must(t, change(site+part))
			_, err := locateLibrary()
			if err == nil || !strings.Contains(err.Error(), "another user can change "+site+part+",") {
				t.Errorf("%q: %v", part, err)
			}
		}
	}
}

func TestWhoeverCanInstallPackagesIsTrusted(t *testing.T) {
	t.Setenv(libraryVariable, "")
	const self, other = -1, 65534
	for name, c := range map[string]struct {
		siteMode, libraryMode   os.FileMode
		siteOwner, libraryOwner int
		loads                   bool
	}{
		"umask 002":                      {0o775, 0o775, self, self, true},
		"open to all, as in some images": {0o777, 0o777, self, self, true},
		"an administrator's Python":      {0o755, 0o755, other, other, true},
		"installed by a colleague":       {0o775, 0o775, self, other, true},
		"a stranger's library":           {0o755, 0o755, self, other, false},
		"a library that is open to all":  {0o775, 0o777, self, self, false},
	} {
		if c.libraryOwner == other && os.Geteuid() != 0 {
			continue
		}
		site := t.TempDir() + "/site-packages"
		t.Setenv(sitesVariable, site)
		library := emptyFile(t, site+inPackage)
		must(t, errors.Join(os.Chmod(site, c.siteMode), os.Chown(site, c.siteOwner, -1)))
		must(t, errors.Join(os.Chmod(library, c.libraryMode), os.Chown(library, c.libraryOwner, -1)))
		if _, err := locateLibrary(); (err == nil) != c.loads {
			t.Errorf("%s: %v", name, err)
		}
	}
}
