package main

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A program loads a libavdevice, which opens a sound device with a libasound, which needs a libheavy.
const soundProgram = `
mkdir lib && cd lib
library() {
    echo "$2" | cc -shared -fPIC -o "$1" -Wl,-soname,"$1",--disable-new-dtags,-rpath,'$ORIGIN' -xc - -xnone $3
}
echo 'ALSA_0.9 { snd_*; };' >versions
library libheavy.so.1 'int heavy(void) { return 7; }'
library libasound.so.2 'int heavy(void); int snd_pcm_open(void) { return heavy(); }
    int snd_pcm_close(void) { return 7; }' 'libheavy.so.1 -Wl,--version-script=versions'
library libavdevice.so.62 '#include <stdio.h>
    int snd_pcm_open(void), snd_pcm_close(void);
    void av_log(void *object, int level, const char *line) { fputs(line, stdout); }
    void play(void) { int opened = snd_pcm_open(); printf("%d %d", opened, snd_pcm_close()); }' libasound.so.2
echo 'void play(void); int main(void) { play(); }' |
    cc -o ../program -Wl,--enable-new-dtags,-rpath,"$PWD" -xc - -xnone libavdevice.so.62`

func TestAStandInRefusesWithAReasonAndNeedsNothing(t *testing.T) {
	prefix, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	build := exec.Command("sh", "-ec", soundProgram)
	build.Dir, build.Stderr = prefix, os.Stderr
	must(t, build.Run())

	needed, err := findNeeds(prefix, []string{prefix + "/program"}, "")
	must(t, err)
	const device, sound = "lib/libavdevice.so.62", "lib/libasound.so.2"
	standIns := slices.Collect(maps.Keys(needed.standIns))
	if !slices.Equal(needed.libraries, []string{device}) || !slices.Equal(standIns, []string{sound}) {
		t.Fatalf("it needs %v, and stand-ins for %v", needed.libraries, standIns)
	}
	folder := t.TempDir()
	must(t, install(prefix+"/program", folder+"/bin/program", searchBeside))
	must(t, copyFile(prefix+"/"+device, folder+"/"+device))
	must(t, needed.standIns[sound].writeStandIn(prefix+"/"+sound, folder+"/"+sound, needed.imports))

	staged := exec.Command(folder + "/bin/program")
	staged.Env = []string{"LD_LIBRARY_PATH=" + prefix + "/lib"} // its own libraries go first
	printed, err := staged.CombinedOutput()
	if want := "this build of streamd leaves out sound devices\n-1 0"; err != nil || string(printed) != want {
		t.Errorf("it printed %q, %v; want %q", printed, err, want)
	}
}

func TestOnlyTheGroupThatIsNamedIsKept(t *testing.T) {
	for _, c := range []struct {
		file, kept string
		unused     bool
	}{
		{"libx264.so.164", "", true},
		{"libx264.so.164", svg, true},
		{"libx264.so.164", encoders, false},
		{"libicuuc.so.78", encoders, true},
		{"libvorbisenc.so.2.0.12", "", true},
		{"libvorbis.so.0.4.9", "", false},
	} {
		if _, unused := findUnused(c.file, c.kept); unused != c.unused {
			t.Errorf("%+v is wrong", c)
		}
	}
}
