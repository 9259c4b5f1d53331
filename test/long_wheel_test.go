//go:build long

package test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
)

// builtWheel returns the one wheel of a package that `make wheel` has left.
func builtWheel(t *testing.T, name string) string {
	found, _ := filepath.Glob(absolute(t, "../build/wheels") + "/" + name + "-*.whl")
	if len(found) != 1 {
		t.Fatalf("the wheels of %s are %v", name, found)
	}
	return found[0]
}

func TestLongTheWheels(t *testing.T) {
	daemonWheel, clientWheel := builtWheel(t, "streamd_daemon"), builtWheel(t, "streamd_client")
	venv := filepath.Join(t.TempDir(), "with a space")
	startProgram(t, "python", "-m", "venv", venv).exits(0)
	pip := func(t *testing.T, args ...string) { startProgram(t, venv+"/bin/pip", args...).exits(0) }
	pip(t, "install", "--no-compile", daemonWheel, clientWheel)
	program := venv + "/bin/streamd"
	sites, _ := filepath.Glob(venv + "/lib/python*/site-packages")
	own := sites[0] + "/streamd_daemon"
	job := newMainJob(t)

	t.Run("are small, and of one version", func(t *testing.T) {
		info, err := os.Stat(daemonWheel)
		must(t, err)
		if info.Size() > 70e6 {
			t.Errorf("the daemon's has %d bytes", info.Size())
		}
		version := strings.Split(filepath.Base(clientWheel), "-")[1]
		if !strings.HasPrefix(info.Name(), "streamd_daemon-"+version+"-py3-none-manylinux_") {
			t.Errorf("%s is not of version %s", info.Name(), version)
		}
	})
	t.Run("do the main job with an empty environment", func(t *testing.T) {
		daemon := startBare(t, nil, program, "run", job.config(), "--device", "cpu")
		job.isDoneBy(t, daemon)
		loadsOnlyFrom(t, daemon, own)
		daemon.terminate()
	})
	t.Run("hand over to their own streamd-cuda, whatever other FFmpeg is on the path", func(t *testing.T) {
		driver := absolute(t, "../build/test-driver")
		env := []string{"LD_LIBRARY_PATH=" + driver + ":" + absolute(t, "../.deps/native/lib")}
		daemon := startBare(t, env, program, "run", job.config(), "--device", "cuda")
		job.isDoneBy(t, daemon)
		loadsOnlyFrom(t, daemon, own, driver)
		daemon.terminate()
	})
	t.Run("run a model once pip has installed ONNX Runtime", func(t *testing.T) {
		const text = freePorts + "device: cpu\nstreams: {s: {source: %q, loop: true, " +
			"pipeline: [resize: {width: 64, height: 48}, onnx: %q, nms: yolov8]}}"
		config := configFilef(t, text, job.folder+"/clip.mp4", oneBox(20).Write(t, t.TempDir(), "m.onnx"))
		const remedy = "pip install --upgrade onnxruntime"
		startBare(t, nil, program, "check", config).exits(2, "has none", remedy)
		pip(t, "install", "--no-deps", "--no-compile", "onnxruntime==1.22.*")
		startBare(t, nil, program, "check", config).exits(2, "is older", remedy)
		pip(t, "install", "--no-compile", daemonWheel+"[onnx]")
		home := t.TempDir()
		daemon := startBare(t, []string{"HOME=" + home}, program, "run", config)
		found := decode(t, listen(t, daemon.natsURL(), "streamd.detections.s")().Data)
		if found.Tensors["boxes"].Shape[0] != 1 {
			t.Errorf("it finds %v", found.Tensors)
		}
		loadsOnlyFrom(t, daemon, sites[0], "/usr/lib", "/usr/lib64") // ONNX Runtime needs the host's libstdc++
		daemon.terminate()
		if kept, _ := filepath.Glob(home + "/.cache/*"); kept != nil {
			t.Errorf("ONNX Runtime's telemetry has written %v", kept)
		}
	})
	t.Run("train beside PyAV and torchcodec", func(t *testing.T) {
		target := t.TempDir()
		pip(t, "install", "--no-deps", "--target", target, daemonWheel, clientWheel)
		train := exec.Command(absolute(t, "../.deps/loaders/bin/python"),
			absolute(t, "testdata/beside_loaders.py"), job.folder+"/clip.mp4", target)
		train.Dir = t.TempDir()
		train.Env = []string{"PATH=/nonexistent", "PYTHONPATH=" + target}
		launch(t, train).exits(0)
	})
	t.Run("read what the checkout reads", func(t *testing.T) { readsAsTheCheckoutDoes(t, program) })
	t.Run("say what they leave out", func(t *testing.T) {
		refusesWhatIsLeftOut(t, program)
		picture := write(t, "a.svg", svgPicture)
		for source, words := range map[string]string{
			picture:                          "leaves out SVG pictures",
			filepath.Dir(picture) + "/*.svg": "no decoder for its codec, svg",
			"lavfi:movie=" + picture:         "leaves out SVG pictures",
			"lavfi:testsrc2,boxblur":         "none of FFmpeg's GPL filters",
			jpegXL(t):                        "no decoder for its codec, jpegxl",
		} {
			startBare(t, nil, program, "probe", source).exits(1, words)
		}
	})
	t.Run("trust the host's authorities", func(t *testing.T) { trustsTheHost(t, program, job) })
	t.Run("have the licences of what they hold", func(t *testing.T) { hasItsLicences(t, sites[0]) })
	t.Run("have a true tag", func(t *testing.T) {
		pip(t, "install", "--no-compile", "auditwheel")
		hasATrueTag(t, venv+"/bin/python", daemonWheel)
		// This is the loader of the glibc that they are built against.
		glibc := absolute(t, "../.deps/wheel/x86_64-conda-linux-gnu/sysroot/lib64")
		startBare(t, nil, glibc+"/ld-linux-x86-64.so.2", "--library-path", glibc, own+"/bin/streamd",
			"probe", job.folder+"/clip.mp4").exits(0, "320x240")
	})
	t.Run("leave nothing behind", func(t *testing.T) {
		pip(t, "uninstall", "--yes", "streamd-daemon", "streamd-client")
		for _, pattern := range []string{program + "*", sites[0] + "/streamd*"} {
			if left, _ := filepath.Glob(pattern); left != nil {
				t.Errorf("%v is left", left)
			}
		}
	})
}

// hasATrueTag asks auditwheel, which knows of no policy that allows the NVIDIA driver.
func hasATrueTag(t *testing.T, python, wheel string) {
	text, err := exec.Command(python, "-m", "auditwheel", "show", "--json", wheel).Output()
	must(t, err)
	audit := fromJSON[struct {
		Tag      string         `json:"sym_tag"`
		External map[string]any `json:"external_libs"`
	}](t, text)
	external := slices.Collect(maps.Keys(audit.External))
	if !strings.HasSuffix(wheel, "-"+audit.Tag+".whl") || !slices.Equal(external, []string{"libcuda.so.1"}) {
		t.Errorf("auditwheel says %s", text)
	}
}

func hasItsLicences(t *testing.T, site string) {
	records, _ := filepath.Glob(site + "/streamd_daemon-*.dist-info")
	metadata := string(testmedia.ReadFile(t, records[0]+"/METADATA"))
	expression := regexp.MustCompile(`(?m)^License-Expression: .*`).FindString(metadata)
	notice := string(testmedia.ReadFile(t, records[0]+"/licenses/NOTICE"))
	parts := regexp.MustCompile(`(?m)^(licenses/[^ ,]+) (?:.*: (.*)|.*)$`).FindAllStringSubmatch(notice, -1)
	isNamed := func(terms string) bool { return strings.Contains(expression, " "+terms) }
	for _, part := range parts {
		if !strings.Contains(metadata, "License-File: "+part[1]+"/") {
			t.Errorf("%s has no licence", part[1])
		}
		for terms := range strings.SplitSeq(part[2], " AND ") {
			if !slices.ContainsFunc(strings.Split(terms, " OR "), isNamed) {
				t.Errorf("%s lacks %s, of %s", expression, terms, part[1])
			}
		}
	}
	for _, name := range []string{
		"ffmpeg/COPYING.LGPLv3", "ffmpeg/COPYING.GPLv3", "ffmpeg/recipe/", "aom/PATENTS", "dav1d/PATENTS",
		"bitmapfont/v3/OFL.txt", "x/image/Go-fonts.txt",
	} {
		if !strings.Contains(metadata, name) {
			t.Errorf("there is no %s", name)
		}
	}
	if leftOut := regexp.MustCompile(`native/(x26|icu|libopenvino|librsvg).*`).FindString(metadata); leftOut != "" {
		t.Error("it has ", leftOut)
	}
	startProgram(t, site+"/streamd_daemon/bin/streamd", "version").exits(0, "LGPL version 3")
}
