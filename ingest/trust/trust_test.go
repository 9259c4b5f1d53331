package trust

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestAPipeIsRefusedAsACertificate(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "hunter2")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for key, settings := range map[string]Settings{"ca_file": {CAFile: pipe}, "cert_file": {CertFile: pipe}} {
		_, err := settings.Config("camera.test")
		if err == nil {
			t.Fatalf("%s is accepted", key)
		}
		text := err.Error()
		if !strings.Contains(text, key) || !strings.Contains(text, "it is a pipe") || strings.Contains(text, "hunter2") {
			t.Errorf("%s: got %s", key, text)
		}
	}
}
