//go:build long

package test

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func buildah(t *testing.T, args ...string) string {
	t.Helper()
	text, err := exec.Command("buildah", args...).Output()
	if err != nil {
		t.Fatalf("buildah %v: %v", args, err)
	}
	return strings.TrimSpace(string(text))
}

// The container runs what the image says, as its user, with a folder over /etc/streamd. It shares the host's network.
func TestLongTheImage(t *testing.T) {
	name := os.Getenv("STREAMD_TEST_IMAGE")
	if name == "" {
		t.Skip("`make test-image` runs this")
	}
	image := fromJSON[struct {
		Docker struct {
			Config struct {
				Entrypoint, Cmd, Env []string
				Healthcheck          struct{ Test []string }
			}
		}
	}](t, []byte(buildah(t, "inspect", "--type", "image", name))).Docker.Config
	if !slices.Contains(image.Env, "NVIDIA_DRIVER_CAPABILITIES=compute,video,utility") || len(image.Healthcheck.Test) < 2 {
		t.Fatalf("it asks for no NVDEC, or has no health check: %+v", image)
	}

	for device, volumes := range map[string][]string{
		"running on the CPU": nil,
		// This is where the NVIDIA container toolkit puts the driver.
		"streamd test driver": {
			"--volume", absolute(t, "../build/test-driver/libcuda.so.1") + ":/usr/lib/x86_64-linux-gnu/libcuda.so.1:ro",
		},
	} {
		t.Run(device, func(t *testing.T) {
			job := newMainJob(t)
			container := buildah(t, "from", "--pull-never", name)
			t.Cleanup(func() { buildah(t, "rm", container) })
			run := func(command ...string) *process {
				return startProgram(t, "buildah", slices.Concat(
					[]string{"run", "--isolation", "chroot", "--volume", job.folder + ":/etc/streamd:ro"},
					volumes, []string{container, "--"}, command)...)
			}
			healthcheck := image.Healthcheck.Test[1:]
			run(healthcheck...).exits(1)

			// buildah does not pass signals on, so the shell tells which process to stop.
			shell := []string{"sh", "-c", `echo "pid=$$ uid=$(id -u)." && exec "$@"`, "sh"}
			daemon := run(slices.Concat(shell, image.Entrypoint, image.Cmd)...)
			pid, err := strconv.Atoi(daemon.await(`pid=(\d+) `))
			must(t, err)
			inside, err := os.FindProcess(pid)
			must(t, err)
			t.Cleanup(func() { _ = inside.Kill() })

			job.isDoneBy(t, daemon)
			run(healthcheck...).exits(0)
			must(t, inside.Signal(syscall.SIGTERM))
			daemon.exits(0, "uid=10001.", device)
		})
	}

	t.Run("has a config, authorities and folders to write to", func(t *testing.T) {
		container := buildah(t, "from", "--pull-never", name)
		defer buildah(t, "rm", container)
		startProgram(t, "buildah", "run", "--isolation", "chroot", container, "--", "sh", "-c",
			"streamd check /etc/streamd/streamd.yaml && ls /etc/ssl/certs/*.0 && "+
				"mkdir $XDG_CACHE_HOME/streamd/indexes /var/lib/streamd/results").exits(0, "streamd.frames.test")
	})
}
