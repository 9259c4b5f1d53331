package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

// unitValues returns the words that the systemd unit gives a key, on all its lines.
func unitValues(t *testing.T, key string) (words []string) {
	unit, err := os.ReadFile("../configs/deploy/systemd/streamd.service")
	must(t, err)
	for _, match := range regexp.MustCompile(`(?m)^`+key+`=(.*)$`).FindAllStringSubmatch(string(unit), -1) {
		words = append(words, strings.Fields(match[1])...)
	}
	return words
}

// The unit's user has no home.
func TestIndexesGoToTheUnitsCacheFolder(t *testing.T) {
	caches := t.TempDir()
	config := configFilef(t, "datasets: {d: {files: %q}}", testmedia.Clip(t, "n.mp4", 40, 30))
	command := streamd("export", config, "--dataset", "d", "--out", t.TempDir())
	command.Env = nil
	for _, variable := range unitValues(t, "Environment") {
		command.Env = append(command.Env, strings.ReplaceAll(variable, "%C", caches))
	}
	launch(t, command).exits(0)
	writable := filepath.Join(caches, unitValues(t, "CacheDirectory")[0])
	if indexes, _ := os.ReadDir(writable + "/indexes"); len(indexes) != 1 {
		t.Errorf("the cache has %v", indexes)
	}
}
