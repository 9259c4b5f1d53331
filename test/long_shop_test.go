//go:build long

package test

import (
	"image/jpeg"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestLongTheShopExampleFollowsEachVisitorOnce(t *testing.T) {
	const visitors = 6
	model, source := os.Getenv("STREAMD_TEST_YOLOX"), os.Getenv("STREAMD_TEST_SHOP")
	if model == "" || source == "" {
		t.Skip("set STREAMD_TEST_YOLOX to yolox_nano.onnx, and STREAMD_TEST_SHOP to one-by-one-person-detection.mp4")
	}
	folder := t.TempDir()
	must(t, os.CopyFS(folder, os.DirFS("../examples/shop")))
	_ = os.Remove(folder + "/yolox_nano.onnx") // of someone who has followed the manual
	must(t, os.Symlink(absolute(t, model), folder+"/yolox_nano.onnx"))
	config, err := os.ReadFile(folder + "/shop.yaml")
	must(t, err)
	must(t, os.WriteFile(folder+"/shop.yaml", append(config, "    pace: false\n"...), 0o666))
	t.Setenv("VIDEO", absolute(t, source))
	daemon := startBuilt(t, "run", folder+"/shop.yaml", "--nats-listen", "127.0.0.1:0", "--http-listen", "off")

	command := exec.CommandContext(t.Context(), "python", "shop.py")
	command.Dir = folder
	command.Env = append(os.Environ(), "NATS_URL="+daemon.natsURL(), "PYTHONPATH="+absolute(t, "../python"))
	said, err := command.CombinedOutput()
	must(t, err)
	for _, words := range []string{"is new", "was at the till", "went out"} {
		if count := strings.Count(string(said), words); count != visitors {
			t.Errorf("it says %q of %d visitors, and there are %d:\n%s", words, count, visitors, said)
		}
	}
	photos, _ := filepath.Glob(folder + "/photos/*.jpg")
	for _, path := range photos {
		file, err := os.Open(path)
		must(t, err)
		_, err = jpeg.Decode(file)
		must(t, err)
		must(t, file.Close())
	}
	if len(photos) != visitors {
		t.Errorf("it saved %d photos", len(photos))
	}
}
