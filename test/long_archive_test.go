//go:build long

package test

import (
	"bytes"
	"context"
	"crypto/tls"
	"debug/buildinfo"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamd-io/streamd/client"
	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

// mainJob is an H.264 clip in a loop, to YOLO's tensors.
type mainJob struct {
	folder string   // anyone may read it; it has clip.mp4 and streamd.yaml
	want   [][]byte // what this checkout exports
}

func newMainJob(t *testing.T) mainJob {
	job := mainJob{folder: t.TempDir()}
	must(t, os.Chmod(job.folder, 0o755))
	const arguments = "-f lavfi -i testsrc2=s=320x240:r=10:d=1 -c:v libx264 -pix_fmt yuv420p"
	clip, err := os.ReadFile(testmedia.FFmpeg(t, "clip.mp4", arguments))
	must(t, err)
	must(t, os.WriteFile(job.folder+"/clip.mp4", clip, 0o644))
	must(t, os.WriteFile(job.config(), fmt.Appendf(nil, "nats: {listen: '127.0.0.1:0'}\nhttp: {listen: '127.0.0.1:%d'}\n"+
		"streams: {s: {source: clip.mp4, loop: true, pipeline: yolo_uint8}}", testnats.FreePort(t)), 0o644))
	job.want = exported(t, export(t, job.config()), "s")
	return job
}

func (j mainJob) config() string { return filepath.Join(j.folder, "streamd.yaml") }

// isDoneBy subscribes to a daemon, and compares its tensors with the checkout's, to within a level.
func (j mainJob) isDoneBy(t *testing.T, daemon *process) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	frames, err := client.Subscribe(testnats.Connect(t, daemon.natsURL()), "streamd.frames.s")
	must(t, err)
	for range j.want {
		got, err := frames.Next(ctx)
		must(t, err)
		want := decode(t, j.want[got.Samples[0].Index]).Tensors["image"]
		near := func(a, b byte) bool { return max(a, b)-min(a, b) <= 1 }
		if !slices.Equal(got.Image().Shape, []int{1, 3, 640, 640}) || !slices.EqualFunc(got.Image().Data, want.Data, near) {
			t.Fatalf("frame %d, of shape %v, is not what the checkout exports", got.Samples[0].Index, got.Image().Shape)
		}
		got.Release()
	}
}

// loadsOnlyFrom checks that a process has FFmpeg, and no library from outside the folders but glibc's.
func loadsOnlyFrom(t *testing.T, p *process, folders ...string) {
	t.Helper()
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", p.Process.Pid))
	must(t, err)
	if !bytes.Contains(maps, []byte("/libavcodec.so")) {
		t.Errorf("FFmpeg is not among\n%s", maps)
	}
	const ofGlibc = `(ld-linux-x86-64|lib(c|m|mvec|dl|rt|pthread|resolv|util|nss_\w+))`
	glibc := regexp.MustCompile(`^(/usr)?/lib(64|/x86_64-linux-gnu)?/` + ofGlibc + `\.so`)
	for _, path := range slices.Compact(regexp.MustCompile(`(?m)/.*\.so[.\d]*$`).FindAllString(string(maps), -1)) {
		holdsIt := func(folder string) bool { return strings.HasPrefix(path, folder+"/") }
		isUnwinder := strings.HasSuffix(path, "/libgcc_s.so.1") // glibc loads it for a crash's report, if there is one
		if !glibc.MatchString(path) && !isUnwinder && !slices.ContainsFunc(folders, holdsIt) {
			t.Errorf("it has loaded %s", path)
		}
	}
}

// startBare starts a program in / with no environment but env.
func startBare(t *testing.T, env []string, program string, args ...string) *process {
	command := exec.Command(program, args...)
	command.Dir = "/"
	command.Env = append([]string{}, env...)
	return launch(t, command)
}

func unpackArchive(t *testing.T, folder string) {
	must(t, os.MkdirAll(folder, 0o755))
	startProgram(t, "tar", "-C", folder, "--strip-components=1", "-xf", "../build/streamd-linux-amd64.tar.gz").exits(0)
}

func TestLongTheArchive(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "with a space")
	job := newMainJob(t)
	unpackArchive(t, folder)
	program := filepath.Join(t.TempDir(), "streamd")
	must(t, os.Symlink(folder+"/bin/streamd", program))

	t.Run("does the main job with an empty environment", func(t *testing.T) {
		daemon := startBare(t, nil, program, "run", job.config())
		job.isDoneBy(t, daemon)
		if daemon.printed("running on the CPU") { // a real driver brings libraries of its own
			loadsOnlyFrom(t, daemon, folder)
		}
		daemon.terminate()
	})
	t.Run("hands over to its own streamd-cuda", func(t *testing.T) {
		driver := absolute(t, "../build/test-driver")
		daemon := startBare(t, []string{"LD_LIBRARY_PATH=" + driver}, program, "run", job.config(), "--device", "cuda")
		job.isDoneBy(t, daemon)
		loadsOnlyFrom(t, daemon, folder, driver)
		daemon.terminate()
	})
	t.Run("runs a model with its own ONNX Runtime", func(t *testing.T) {
		const text = freePorts + "device: cpu\nstreams: {s: {source: %q, pipeline: [onnx: %q, nms: yolov8]}}"
		config := configFilef(t, text, smallPicture, oneBox(20).Write(t, t.TempDir(), "m.onnx"))
		daemon := startBare(t, nil, program, "run", config)
		listen(t, daemon.natsURL(), "streamd.detections.s")()
		loadsOnlyFrom(t, daemon, folder)
		daemon.terminate()
	})
	t.Run("has libraries that name nothing in the checkout", func(t *testing.T) {
		prefix, err := filepath.EvalSymlinks(absolute(t, "../.deps/native"))
		must(t, err)
		startProgram(t, "grep", "-rlF", prefix, folder+"/lib").exits(1)
	})
	t.Run("reads what the checkout reads", func(t *testing.T) {
		readsAsTheCheckoutDoes(t, program, write(t, "a.svg", svgPicture), jpegXL(t), "lavfi:testsrc2=s=64x48:d=0.1,boxblur")
	})
	t.Run("says what it leaves out", func(t *testing.T) {
		refusesWhatIsLeftOut(t, program)
		startBare(t, nil, program, "probe", "lavfi:testsrc2,uspp=codec=libvpx").exits(1, "leaves out libvpx")
		startBare(t, nil, program, "probe", "lavfi:testsrc2,uspp=codec=libopenh264").exits(1, "leaves out OpenH264")
	})
	t.Run("trusts the host's authorities", func(t *testing.T) { trustsTheHost(t, program, job) })
	t.Run("has every licence", func(t *testing.T) {
		parts := []string{
			"go/std/*", "native/ffmpeg/COPYING.GPLv3", "native/librsvg/COPYING*",
			"native/ffmpeg/recipe/*.yaml", "native/libfreetype6/docs/FTL.TXT", "native/onnxruntime-cpp/LICENSE",
		}
		build, err := buildinfo.ReadFile(folder + "/bin/streamd-cuda")
		must(t, err)
		for _, module := range build.Deps {
			parts = append(parts, "go/"+module.Path+"/*")
		}
		for _, part := range parts {
			if found, _ := filepath.Glob(folder + "/licenses/" + part); len(found) == 0 {
				t.Errorf("there is no licenses/%s", part)
			}
		}
	})
	t.Run("has examples that work", func(t *testing.T) {
		startBare(t, nil, program, "check", folder+"/configs/minimal.yaml").exits(0, "streamd.frames.test")
	})
}

// trustsTheHost shows the program another /etc/ssl, in a mount namespace of its own.
func trustsTheHost(t *testing.T, program string, job mainJob) {
	if err := exec.Command("unshare", "--map-root-user", "--mount", "true").Run(); err != nil {
		t.Skip("this needs a mount namespace: ", err)
	}
	authority := testmedia.NewCertificate(t)
	server := httptest.NewUnstartedServer(http.FileServer(http.Dir(job.folder)))
	pair, err := tls.LoadX509KeyPair(authority.File, authority.KeyFile)
	must(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	defer server.Close()
	for _, host := range []struct {
		install, printed string
		code             int
	}{
		{`true`, "not trusted", 1},
		{`cp "$1" cert.pem`, "320x240", 0},
		{`mkdir certs && cp "$1" certs && openssl rehash certs`, "320x240", 0},
	} {
		script := `cd "$0" && ` + host.install + ` && mount --bind . /etc/ssl && exec env -i "$2" probe "$3"`
		url := server.URL + "/clip.mp4"
		startProgram(t, "unshare", "--map-root-user", "--mount", "sh", "-c", script,
			t.TempDir(), authority.File, program, url).exits(host.code, host.printed)
	}
}

// The clone has only what is committed, and installs an FFmpeg of its own.
func TestLongABuildFromAGitURL(t *testing.T) {
	clone := t.TempDir()
	job := newMainJob(t)
	startProgram(t, "git", "clone", "--quiet", "file://"+absolute(t, ".."), clone).exits(0)
	build := exec.Command("make", "-C", clone, "build")
	ofThisBuild := regexp.MustCompile(`^(MAKE|MFLAGS=|DEPS=|CGO_|PKG_CONFIG|LD_LIBRARY_PATH=)`)
	build.Env = slices.DeleteFunc(os.Environ(), ofThisBuild.MatchString)
	launch(t, build).exits(0)

	daemon := startBare(t, nil, clone+"/bin/streamd", "run", job.config(), "--device", "cpu")
	job.isDoneBy(t, daemon)
	loadsOnlyFrom(t, daemon, clone)
	daemon.terminate()
}
