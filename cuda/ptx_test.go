//go:build !cuda

package cuda

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestPTXIsCurrent(t *testing.T) {
	sources := ""
	for _, pattern := range []string{"*.h", "kernels/pass.cu", "kernels/*.cuh"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			sources += read(t, path)
		}
	}
	want := fmt.Sprintf("// Sources: %x\n", sha256.Sum256([]byte(sources)))
	if !strings.HasPrefix(read(t, "kernels/pass.ptx"), want) {
		t.Error("the kernels have changed; run `make generate`")
	}
}

func TestKernelsAssembleWithoutSpills(t *testing.T) {
	kernels := strings.Count(read(t, "kernels/pass.ptx"), ".entry ")
	for _, arch := range []string{"sm_70", "sm_90"} {
		t.Run(arch, func(t *testing.T) {
			t.Parallel()
			out, err := exec.Command("ptxas", "-v", "-arch="+arch, "-o", os.DevNull, "kernels/pass.ptx").CombinedOutput()
			clean := strings.Count(string(out), " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads")
			if err != nil || kernels == 0 || clean != kernels {
				t.Errorf("%d of %d kernels are clean (%v):\n%s", clean, kernels, err, out)
			}
		})
	}
}
