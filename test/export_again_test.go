package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamd-io/streamd/test/testmedia"
	"github.com/streamd-io/streamd/test/testnats"
)

func TestAnExportIntoAUsedFolderStandsAlone(t *testing.T) {
	clip, out := testmedia.Clip(t, "n.mp4", 6, 10), t.TempDir()
	exportAs := func(config, source string, flags ...string) *process {
		return start(t, append([]string{"export", configFilef(t, config, source), "--out", out}, flags...)...)
	}
	wantCounts := func(want string) {
		t.Helper()
		var got []string
		for _, folder := range []string{"s", "s/a", "s/b", "yard"} {
			if files, _ := filepath.Glob(filepath.Join(out, folder, "0*")); len(files) > 0 {
				got = append(got, fmt.Sprint(folder, ":", len(files)))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	const plain = "streams: {s: {source: %q}}"
	exportAs("streams: {s: {source: %q, outputs: {a: {}, b: {}}}}", clip).exits(0)
	exportAs(plain, clip+".gone").exits(1)
	wantCounts("s/a:6 s/b:6")
	exportAs("streams: {s: {source: %q, outputs: {a: {}}}}", clip, "--frames", "2").exits(0)
	wantCounts("s/a:2")

	endless := exportAs(plain, "lavfi:testsrc2=size=16x16,realtime")
	testnats.Eventually(t, "there are files", func() bool {
		_, err := os.Stat(out + "/s/00000004.safetensors")
		return err == nil
	})
	exportAs(plain, clip).exits(1, "another export is writing")
	must(t, endless.Process.Kill())
	endless.exits(-1)
	exportAs(plain, clip, "--frames", "3").exits(0)
	wantCounts("s:3")

	exportAs(plain+"\nbatches: {yard: {streams: [s]}}", clip).exits(0)
	wantCounts("yard:6")
}
