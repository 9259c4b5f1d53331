package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"
)

//go:embed notice.txt
var notice string

// texts has the licences that the parts under them do not bring.
const texts = "packaging/stage/texts/"

var anyName = regexp.MustCompile(``)

// part is someone else's work that is shipped.
type part struct {
	folder   string            // within licenses/
	about    string            // its version
	licences map[string]string // where each file is, by its name in folder
	recipe   string            // says where its source is and how it was built, if the licence asks for that
}

// writeLicences writes LICENSE, licenses/, and the NOTICE that lists the parts.
func writeLicences(folder string, parts []part, standIns []string) error {
	isGPL := slices.ContainsFunc(parts, func(p part) bool {
		return p.folder == "native/ffmpeg" && strings.Contains(p.about, ": GPL")
	})
	var text bytes.Buffer
	facts := map[string]any{"GPL": isGPL, "StandIns": standIns}
	if err := template.Must(template.New("").Parse(notice)).Execute(&text, facts); err != nil {
		return err
	}
	files := map[string]string{"LICENSE": "LICENSE"}
	for _, p := range parts {
		if len(p.licences) == 0 {
			return fmt.Errorf("found no licence for %s", p.folder)
		}
		fmt.Fprintf(&text, "licenses/%s %s\n", p.folder, p.about)
		for name, path := range p.licences {
			files[filepath.Join("licenses", p.folder, name)] = path
		}
		for name, path := range filesIn(p.recipe, anyName) {
			files[filepath.Join("licenses", p.folder, "recipe", name)] = path
		}
	}
	for name, path := range files {
		if err := copyFile(path, filepath.Join(folder, name)); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(folder, "NOTICE"), text.Bytes(), 0o644)
}

// filesIn returns the paths of the matching files below a folder, by their relative names. It need not exist.
func filesIn(folder string, name *regexp.Regexp) map[string]string {
	files := map[string]string{}
	_ = fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name.MatchString(entry.Name()) {
			files[path] = filepath.Join(folder, path)
		}
		return err
	})
	return files
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func copyFile(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o644)
}
