package test

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"testing"
)

var (
	// daemonPath is the program under test, and daemonSources the folders and files that it is built from.
	daemonPath    string
	daemonSources []string
)

func TestMain(m *testing.M) {
	if url := os.Getenv("STREAMD_TEST_HOLD_MESSAGES"); url != "" {
		if err := holdMessages(url); err != nil {
			log.Fatal(err)
		}
		return
	}
	if order := os.Getenv("STREAMD_TEST_RELAY"); order != "" {
		log.Fatal(relay(order))
	}
	daemonPath = os.Getenv("STREAMD_TEST_DAEMON") // the GPU bundle brings one, and no compiler
	if daemonPath == "" {
		if err := buildDaemon(); err != nil {
			log.Fatal(err)
		}
	}
	// The parallel tests mostly wait, so more of them than cores may run. The command line is parsed later, and wins.
	if err := flag.Set("test.parallel", strconv.Itoa(max(4, runtime.GOMAXPROCS(0)))); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// buildDaemon builds streamd as the tests were built, so that the race detector watches the daemon too.
// Each kind of build has a folder of its own, where Go links it again only after a change.
func buildDaemon() error {
	var flags []string
	build, _ := debug.ReadBuildInfo()
	for _, setting := range build.Settings {
		if setting.Key == "-race" || setting.Key == "-tags" {
			flags = append(flags, setting.Key+"="+setting.Value)
		}
	}
	var err error
	daemonPath, err = filepath.Abs("../build/test" + strings.Join(flags, "") + "/streamd")
	if err != nil {
		return err
	}
	flags = append(flags, "-buildvcs=false", "../cmd/streamd")
	if _, err := goCommand(append([]string{"build", "-o", daemonPath}, flags...)); err != nil {
		return err
	}
	const sources = `{{.Dir}}{{range .EmbedFiles}}{{"\n"}}{{$.Dir}}/{{.}}{{end}}`
	list, err := goCommand(append([]string{"list", "-deps", "-f", sources}, flags...))
	daemonSources = append(strings.Split(list, "\n"), "../go.mod")
	return err
}

func goCommand(args []string) (string, error) {
	command := exec.Command("go", args...)
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(output)), nil
}

// dependOnSources keeps `go test` from reusing a result after the daemon has changed. It watches the files and folders
// that a test opens, but not those that TestMain or another process does.
var dependOnSources = sync.OnceFunc(func() {
	for _, path := range daemonSources {
		if file, err := os.Open(path); err == nil {
			file.Close()
		}
	}
})

func streamd(args ...string) *exec.Cmd {
	dependOnSources()
	command := exec.Command(daemonPath, args...)
	command.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return command
}
