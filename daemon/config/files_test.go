package config

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/streamd-io/streamd/internal/location"
)

const namesFrom = "pipelines: {p: [detect: m, nms: {format: boxes, names_file: %s, classes: [car]}]}"

func TestOnlyARegularFileIsRead(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, syscall.Mkfifo("fifo", 0o600))
	put(t, "folder/a", "")
	const url = "url: 'nats://127.0.0.1', "
	for _, format := range []string{
		"defaults: {password_file: %s}", namesFrom, "datasets: {d: {manifest: %s}}", "include: %s",
		"nats: {" + url + "credentials: %s}", "nats: {" + url + "nkey: %s}", "nats: {" + url + "tls: {ca: %s}}",
		"nats: {tls: {cert: %s, key: k}}", "nats: {tls: {cert: c, key: %s}}",
		"http: {tls: {cert: %s, key: k}}", "http: {tls: {cert: c, key: %s}}",
	} {
		for path, kind := range map[string]string{"fifo": "pipe", "folder": "folder", "/dev/zero": "device"} {
			place := fmt.Sprintf("c.yaml:1:%d: ", strings.Index(format, "%s")+1)
			got := streamNames(Parse("c.yaml", fmt.Appendf(nil, format, path)))
			if !strings.HasPrefix(got, place) || !strings.Contains(got, "it is a "+kind+", not a regular file") {
				t.Errorf("%s with %s: got %s", format, path, got)
			}
		}
	}
	if _, err := location.ReadPassword("fifo"); err == nil {
		t.Error("a password file that has become a pipe is read")
	}
}

func TestANamesFileAsPeopleSaveIt(t *testing.T) {
	t.Chdir(t.TempDir())
	read := func(names string) string {
		put(t, "names", names)
		text := fmt.Sprintf(namesFrom, "names") + "\nstreams: {s: {source: a, pipeline: p}}"
		return fmt.Sprint(parsed(t, "c.yaml", text).Streams[0].Outputs[0].Pipeline.Later[1].Later)
	}
	for _, names := range []string{
		"red bus\rcar\r", "\ufeffred bus\r\ncar", "red bus \n\tcar\r\n\r\n", "red bus\r\r\ncar\r\r\n",
		"\xff\xfer\x00e\x00d\x00 \x00b\x00u\x00s\x00\r\x00c\x00a\x00r\x00",
	} {
		if got := read(names); !strings.Contains(got, "[red bus car]") {
			t.Errorf("%q gives %s", names, got)
		}
	}
}

func TestANamesFileThatHoldsNoNamesIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	for names, want := range map[string]string{"\r\n": "the file is empty", "c\x00a\x00r\x00": "bytes of UTF-8 text"} {
		put(t, "names", names)
		if got := streamNames(Parse("c.yaml", fmt.Appendf(nil, namesFrom, "names"))); !strings.Contains(got, want) {
			t.Errorf("%q gives %s", names, got)
		}
	}
}

func TestAClassIsFoundHoweverItsAccentsAreComposed(t *testing.T) {
	parsed(t, "c.yaml", "pipelines: {p: [detect: m, nms: {format: boxes, names: [cafe\u0301], classes: [caf\u00e9]}]}")
}
