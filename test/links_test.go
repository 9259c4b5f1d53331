package test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	codeBlock   = regexp.MustCompile("(?s)```.*?```")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	headingText = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestEveryRelativeLinkLeadsToAFileAndAHeading(t *testing.T) {
	checked := 0
	for _, page := range markdownPages(t) {
		text := codeSpan.ReplaceAllString(readProse(t, page), "")
		for _, link := range linkTarget.FindAllStringSubmatch(text, -1) {
			if strings.Contains(link[1], ":") {
				continue
			}
			checked++
			file, anchor, _ := strings.Cut(link[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, link[1])
			} else if anchor != "" && !slices.Contains(anchorsOf(t, target), anchor) {
				t.Errorf("%s links to %s, which has no such heading", page, link[1])
			}
		}
	}
	if checked == 0 {
		t.Error("no link was found")
	}
}

// markdownPages leaves out hidden folders and what make builds.
func markdownPages(t *testing.T) (pages []string) {
	must(t, filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != ".." && (entry.Name()[0] == '.' || path == "../build" || isVenv(path)):
			return filepath.SkipDir
		case filepath.Ext(path) == ".md":
			pages = append(pages, path)
		}
		return nil
	}))
	return pages
}

func isVenv(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, "pyvenv.cfg"))
	return err == nil
}

func readProse(t *testing.T, page string) string {
	text, err := os.ReadFile(page)
	must(t, err)
	return codeBlock.ReplaceAllString(string(text), "")
}

// anchorsOf names headings as GitHub does, which numbers those that repeat.
func anchorsOf(t *testing.T, page string) (anchors []string) {
	seen := map[string]int{}
	for _, heading := range headingText.FindAllStringSubmatch(readProse(t, page), -1) {
		words := punctuation.ReplaceAllString(linkTarget.ReplaceAllString(heading[1], ""), "")
		anchor := strings.ReplaceAll(strings.ToLower(words), " ", "-")
		if seen[anchor]++; seen[anchor] > 1 {
			anchor += "-" + strconv.Itoa(seen[anchor]-1)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}
