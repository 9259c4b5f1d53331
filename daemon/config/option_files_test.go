package config

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheFilesOfFFmpegOptionsAreFoundBesideTheConfig(t *testing.T) {
	folder := t.TempDir()
	authority := filepath.Join(folder, "ca.pem")
	if err := os.WriteFile(authority, nil, 0o666); err != nil {
		t.Fatal(err)
	}
	cfg, err := Parse(filepath.Join(folder, "c.yaml"), []byte(`
defaults: {source: "https://gate.example/main", ffmpeg_options: {ca_file: ca.pem, cert_file: elsewhere.pem}}
streams: {inherits: {fps: 1}, replaces: {ffmpeg_options: {verifyhost: ca.pem}}}`))
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]map[string]string{
		"inherits": {"ca_file": authority, "cert_file": "elsewhere.pem"},
		"replaces": {"verifyhost": "ca.pem"},
	}
	for _, stream := range cfg.Streams {
		if got := stream.Options(stream.Source).FFmpeg; !maps.Equal(got, want[stream.Name]) {
			t.Errorf("%s has %v", stream.Name, got)
		}
		if digested, _ := json.Marshal(stream.Settings); strings.Contains(string(digested), folder) {
			t.Errorf("the digest of %s depends on the config's folder: %s", stream.Name, digested)
		}
	}
}
